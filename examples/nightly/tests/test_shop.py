from shop.customers import returning_customers, spend_by_region
from shop.records import Customer, Order
from shop.takings import running_totals


def test_an_order_without_a_customer_is_from_the_counter():
    orders = [Order(1, 500), Order(9, 250), Order(1, 100)]
    assert spend_by_region(orders, [Customer(1, "north")]) == {"north": 600, "counter": 250}


def test_one_order_does_not_make_a_returning_customer():
    assert returning_customers([3, 1, 3, 2, 1]) == [1, 3]


def test_the_takings_add_up():
    assert running_totals([5, 10, 1]) == [5, 15, 16]
