import json

# EVOLVE-BLOCK-START
x = 0.5
y = -1.0
# EVOLVE-BLOCK-END

with open("point.json", "w") as file:
    json.dump({"x": max(-5, min(5, x)), "y": max(-5, min(5, y))}, file)
