import json
import math


# EVOLVE-BLOCK-START
def centres() -> list[tuple[float, float]]:
    inner = 0.22
    outer = 0.42
    twist = 0.1
    corner = 0.08
    points = [(0.5, 0.5)]
    for count, reach, turn in ((7, inner, twist), (14, outer, 0.0)):
        angles = [turn + math.tau * index / count for index in range(count)]
        points += [(0.5 + reach * math.cos(angle), 0.5 + reach * math.sin(angle)) for angle in angles]
    return points + [(x, y) for x in (corner, 1 - corner) for y in (corner, 1 - corner)]


def circles() -> list[list[float]]:
    points = centres()
    radii = [min(math.dist(point, other) for other in points if other is not point) / 2 for point in points]
    for index, (x, y) in enumerate(points):
        gaps = [math.dist((x, y), other) - radii[at] for at, other in enumerate(points) if at != index]
        radii[index] = min(x, y, 1 - x, 1 - y, *gaps)
    return [[x, y, radius - 1e-12] for (x, y), radius in zip(points, radii, strict=True)]


# EVOLVE-BLOCK-END

with open("circles.json", "w") as file:
    json.dump(circles(), file)
