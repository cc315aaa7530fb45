import datetime

import pytest
from bookshop.models import Base, Customer, Order
from bookshop.reports import large_orders
from sqlalchemy import create_engine
from sqlalchemy.orm import Session


@pytest.fixture
def session():
    engine = create_engine("sqlite://")
    Base.metadata.create_all(engine)
    with Session(engine) as session:
        for number in range(120):
            customer = Customer(name=f"Reader {number}") if number % 10 else None
            placed = datetime.date(2024, 1, 1) + datetime.timedelta(days=number * 7 % 31)
            session.add(Order(placed=placed, cents=500 + 25 * number, customer=customer))
        session.commit()
        session.expunge_all()
        yield session


def test_the_report_has_rows(session):
    assert large_orders(session)


def test_small_orders_are_left_out(session):
    assert all(cents >= 1000 for _, cents in large_orders(session, 1000))
