from shop.records import Customer, Order


def spend_by_region(orders: list[Order], customers: list[Customer]) -> dict[str, int]:
    spent: dict[str, int] = {}
    for order in orders:
        # An order from the counter has an id that no customer has.
        customer = next((known for known in customers if known.id == order.customer_id), None)
        region = customer.region if customer else "counter"
        spent[region] = spent.get(region, 0) + order.cents
    return spent


def returning_customers(buyer_ids: list[int]) -> list[int]:
    """Those who ordered more than once."""
    return sorted({buyer for buyer in buyer_ids if buyer_ids.count(buyer) > 1})
