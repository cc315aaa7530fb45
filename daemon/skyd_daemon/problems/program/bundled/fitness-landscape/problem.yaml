metric: height
higher_is_better: true
score: score.py
baseline: seed.py
time_limit_s: 10
private: score.py
