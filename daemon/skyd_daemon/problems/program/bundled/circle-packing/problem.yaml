metric: sum of radii
higher_is_better: true
score: score.py
baseline: seed.py
time_limit_s: 60
