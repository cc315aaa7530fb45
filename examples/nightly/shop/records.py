import random
from dataclasses import dataclass

REGIONS = ("north", "south", "east", "west")


@dataclass(frozen=True)
class Customer:
    id: int
    region: str


@dataclass(frozen=True)
class Order:
    customer_id: int
    cents: int


def load_day() -> tuple[list[Customer], list[Order]]:
    """The records are made up, so that the example needs no database."""
    rng = random.Random(1)
    customers = [Customer(number, rng.choice(REGIONS)) for number in range(3000)]
    orders = [Order(rng.randrange(3200), rng.randrange(200, 9000)) for _ in range(6000)]
    return customers, orders
