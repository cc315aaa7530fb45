def running_totals(amounts: list[int]) -> list[int]:
    """The takings after each order."""
    return [sum(amounts[: index + 1]) for index in range(len(amounts))]
