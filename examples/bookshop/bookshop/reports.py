from sqlalchemy import select
from sqlalchemy.orm import Session

from bookshop.models import Order


def large_orders(session: Session, least_cents: int = 0) -> list[tuple[str, int]]:
    """Who placed each order of at least this amount, the newest first."""
    rows = []
    for order in session.scalars(select(Order).order_by(Order.placed.desc(), Order.id)):
        if order.cents >= least_cents:
            rows.append((order.customer.name if order.customer else "at the counter", order.cents))
    return rows
