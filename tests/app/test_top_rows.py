"""The rows that any analyst would pick from small synthetic files, through a bare `detect`."""

import numpy as np
import polars as pl
import pytest


def role_and_site(rng):
    sites = {"clerk": "office", "driver": "depot", "cook": "kitchen", "guard": "gate"}
    role = rng.choice(list(sites), 400)
    frame = pl.DataFrame({"role": role, "site": [sites[name] for name in role]})
    frame = frame.with_columns(shift=rng.choice(["early", "late"], 400))
    frame[77, "role"], frame[77, "site"] = "cook", "depot"
    return frame, {77: "rows with role cook have kitchen"}


def city_and_country(rng):
    countries = {"Berlin": "DE", "Bonn": "DE", "Paris": "FR", "Lyon": "FR", "Rome": "IT"}
    countries |= {"Milan": "IT", "Madrid": "ES", "Seville": "ES"}
    city = rng.choice(list(countries), 300)
    frame = pl.DataFrame({"city": city, "country": [countries[name] for name in city]})
    frame[10, "city"], frame[20, "city"], frame[[10, 20], "country"] = "Berlin", "Romx", "IT"
    return frame, {10: "rows with city Berlin have DE", 20: "rows spell it Rome"}


def shell_vendor(rng):
    vendor = [f"v{number}" for number in rng.integers(25, size=300)] + ["shell_co"] * 8
    amount = np.append(rng.uniform(20, 80, 300), rng.normal(40_000, 2000, 8)).round(1)
    return pl.DataFrame({"vendor": vendor, "amount": amount}), dict.fromkeys(range(300, 308), "")


def tight_group(rng):
    vendor = np.repeat(["ink", "fuel", "food", "rent"], [100, 100, 100, 10])
    amount = np.append(np.repeat([20, 55, 158], 100) * rng.lognormal(0, 0.6, 300), [500] * 10)
    amount[250], amount[309] = 25_000, 516.8
    frame = pl.DataFrame({"vendor": vendor, "amount": amount.round(2)})
    return frame, {250: "amount 25,000, where rows with vendor food have about"}


def skewed(rng):
    amount = rng.lognormal(6, 1, 1000).round(2)
    amount[100], amount[200] = 0.04, 900_000
    return pl.DataFrame({"amount": amount}), {100: "amount 0.04", 200: "amount 900,000"}


def skewed_total(rng):
    quantity, price = rng.integers(1, 20, 1000), rng.lognormal(3, 1.1, 1000).round(2)
    quantity[646], price[646] = 6, 12.18
    frame = pl.DataFrame({"quantity": quantity, "price": price, "total": quantity * price})
    frame[646, "total"] *= 10
    return frame, {646: "total 730.8, where quantity × price gives 73.08"}


def document_number(rng):
    number = rng.choice([3 * 10**9, 45 * 10**8, 7 * 10**9], 1500) + rng.permutation(900_000)[:1500]
    frame = pl.DataFrame({"Amount": rng.normal(900, 150, 1500).round(2), "Document no.": number})
    frame[150, "Amount"], frame[30, "Document no."] = 9000, 10**12
    return frame, {150: "Amount 9,000, usually"}


def repeating_code(rng):
    store = np.arange(300) % 3
    sales = (np.array([50, 500, 5000])[store] * rng.normal(1, 0.05, 300)).round()
    sales[150] = 500
    frame = pl.DataFrame({"store_id": store + 11, "sales": sales})
    return frame, {150: "sales 500, where rows with store_id 11 have about 50"}


@pytest.mark.parametrize("seed", [0, 1])
@pytest.mark.parametrize(
    "case",
    [
        role_and_site,
        city_and_country,
        shell_vendor,
        tight_group,
        skewed,
        skewed_total,
        document_number,
        repeating_code,
    ],
)
def test_the_wrong_rows_come_first_and_stand_out_for_a_true_reason(cli, case, seed):
    frame, reasons = case(np.random.default_rng(seed))
    frame.write_csv("rows.csv")
    cli("detect", "rows.csv", "-o", "out.csv")
    written = pl.read_csv("out.csv")
    assert set(written["score"].arg_sort(descending=True)[: len(reasons)]) == set(reasons)
    for row, reason in reasons.items():
        assert written[row, "outlier"]
        assert reason in written[row, "why"]
