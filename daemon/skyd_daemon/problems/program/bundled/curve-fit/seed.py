import math


# EVOLVE-BLOCK-START
def predict(t: float) -> float:
    amplitude = 1.0
    decay = 0.1
    frequency = 1.5
    drift = 0.1
    return amplitude * math.exp(-decay * t) * math.sin(frequency * t) + drift * t


# EVOLVE-BLOCK-END
