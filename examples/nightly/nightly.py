"""Writes the day's report: what each region has spent, who came back, and how the takings grew."""

import datetime
from pathlib import Path

from shop.customers import returning_customers, spend_by_region
from shop.records import load_day
from shop.takings import running_totals


def main() -> None:
    customers, orders = load_day()
    lines = [f"Report of {datetime.datetime.now():%Y-%m-%d %H:%M:%S}"]
    for region, cents in sorted(spend_by_region(orders, customers).items()):
        lines.append(f"{region}: {cents / 100:.2f}")

    returning = returning_customers([order.customer_id for order in orders])
    lines.append(f"Came back: {', '.join(map(str, returning))}")

    totals = running_totals([order.cents for order in orders])
    lines += [f"After {number} orders: {totals[number - 1] / 100:.2f}" for number in range(1000, len(totals), 1000)]

    Path("report.txt").write_text("\n".join(lines) + "\n")
    print(f"Reported on {len(orders)} orders.")


if __name__ == "__main__":
    main()
