metric: root mean squared error
higher_is_better: false
run: run.py
score: score.py
baseline: seed.py
time_limit_s: 30
holdout: true
private: score.py
holdout_inputs: holdout.json
