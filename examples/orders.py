"""A shop's order reports, written the way first versions usually are."""


def repeat_customers(orders: list[str], staff: list[str]) -> list[str]:
    """The customers with more than one order, staff aside, in order of first purchase.

    >>> repeat_customers(["ann", "bo", "ann", "cy", "bo", "cy"], ["cy"])
    ['ann', 'bo']
    """
    found = []
    for customer in orders:
        if orders.count(customer) > 1 and customer not in staff and customer not in found:
            found.append(customer)
    return found
