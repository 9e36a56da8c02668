"""peers.py ENGINE JOB THREADS OUTPUT [SHAPE]: runs a job of this folder on DuckDB or Polars, in the folder of
the inputs.

It prints the seconds that the query took, which leaves out starting Python and loading the engine.
"""

import os
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any


@dataclass
class Dialect:
    """Each engine is told all about a file, so that it takes its fastest way."""
    separator: str = ","
    is_quoted: bool = False
    has_decimal_comma: bool = False
    line_end: str = r"\n"


DIALECTS = {"quoted": Dialect(is_quoted=True), "crlf": Dialect(line_end=r"\r\n"),
            "decimal_commas": Dialect(";", has_decimal_comma=True)}


def duckdb_csv(files: str, columns: dict[str, str], dialect: Dialect = Dialect(), header: bool = True) -> str:
    quote = '"' if dialect.is_quoted else ""
    # Its parallel reader gives up on the file with quoted line ends.
    return (f"read_csv('{files}', auto_detect = false, buffer_size = 4194304, parallel = {not dialect.is_quoted}, "
            f"header = {header}, columns = {columns}, "
            f"delim = '{dialect.separator}', quote = '{quote}', escape = '{quote}', new_line = '{dialect.line_end}', "
            f"decimal_separator = '{',' if dialect.has_decimal_comma else '.'}')")


def sales_columns(shape: str, dialect: Dialect) -> list[str]:
    with open(f"{shape}/0000.csv", encoding="utf-8") as file:
        return file.readline().strip().split(dialect.separator)


def duckdb_query(job: str, shape: str) -> str:
    if job == "brc":
        rows = duckdb_csv("measurements.txt", {"station": "VARCHAR", "temperature": "DOUBLE"}, Dialect(";"), False)
        return f"SELECT station, min(temperature), avg(temperature), max(temperature) FROM {rows} GROUP BY station"
    if job == "events":
        return """
            SELECT type, date_trunc('hour', created_at), count(*)
            FROM read_json('events.jsonl', format = 'newline_delimited', auto_detect = false, columns = {
                type: 'VARCHAR', actor: 'STRUCT(login VARCHAR)', repo: 'STRUCT(name VARCHAR)', created_at: 'TIMESTAMP'})
            WHERE NOT suffix(actor.login, '[bot]') AND NOT suffix(repo.name, '.github.io')
            GROUP BY ALL"""
    if job == "bars":
        both = {"time": "TIMESTAMP", "symbol": "VARCHAR"}
        trades = duckdb_csv("trades.csv", both | {"price": "DOUBLE", "size": "INTEGER", "exchange": "VARCHAR"})
        quotes = duckdb_csv("quotes.csv",
                            both | {"bid": "DOUBLE", "ask": "DOUBLE", "bid_size": "INTEGER", "ask_size": "INTEGER"})
        return f"""
            WITH t AS (SELECT time, symbol, price, size FROM {trades}),
                 q AS (SELECT time, symbol, (bid + ask) / 2 AS mid FROM {quotes})
            SELECT t.symbol, date_trunc('minute', t.time), sum(price * size) / sum(size), sum(mid * size) / sum(size),
                   sum(size), count(*)
            FROM t ASOF JOIN q ON t.symbol = q.symbol AND t.time >= q.time
            GROUP BY ALL"""
    dialect = DIALECTS.get(shape, Dialect())
    columns = dict.fromkeys(sales_columns(shape, dialect), "VARCHAR") | {"price": "DOUBLE"}
    sales = duckdb_csv(f"{shape}/*.csv", columns, dialect)
    return f"SELECT shop, sum(price) FROM {sales} WHERE NOT prefix(note, 'refund') GROUP BY shop"


def on_duckdb(job: str, shape: str, threads: str, output: str) -> Callable[[], Any]:
    import duckdb

    database = duckdb.connect(config={"threads": threads, "preserve_insertion_order": False,
                                      "autoinstall_known_extensions": False})
    # The planner takes a CSV file for tiny, and would choose a nested loop for the as-of join.
    database.execute("SET enable_progress_bar = false; SET asof_loop_join_threshold = 0")
    query = duckdb_query(job, shape)
    return lambda: database.sql(query).write_csv(output, header=True, timestamp_format="%Y-%m-%dT%H:%M:%SZ")


def polars_query(job: str, shape: str) -> Any:
    import polars as pl

    col = pl.col
    if job == "brc":
        degrees = col("temperature")
        return (pl.scan_csv("measurements.txt", separator=";", has_header=False, quote_char=None,
                            schema={"station": pl.String, "temperature": pl.Float64})
                .group_by("station").agg(min=degrees.min(), mean=degrees.mean(), max=degrees.max()))
    if job == "events":
        schema = {"type": pl.String, "actor": pl.Struct({"login": pl.String}), "repo": pl.Struct({"name": pl.String}),
                  "created_at": pl.String}
        hour = col("created_at").str.to_datetime("%Y-%m-%dT%H:%M:%SZ").dt.truncate("1h")
        return (pl.scan_ndjson("events.jsonl", schema=schema)
                .filter(~col("actor").struct["login"].str.ends_with("[bot]"),
                        ~col("repo").struct["name"].str.ends_with(".github.io"))
                .group_by("type", hour).len())
    if job == "bars":
        def scan(file: str, **columns: Any) -> Any:
            return (pl.scan_csv(file, quote_char=None, schema={"time": pl.String, "symbol": pl.String, **columns})
                    .with_columns(col("time").str.to_datetime("%Y-%m-%dT%H:%M:%S%.3fZ", cache=False).set_sorted()))

        trades = scan("trades.csv", price=pl.Float64, size=pl.Int64, exchange=pl.String)
        quotes = scan("quotes.csv", bid=pl.Float64, ask=pl.Float64, bid_size=pl.Int32, ask_size=pl.Int32)
        size = col("size")
        return (trades.join_asof(quotes.select("time", "symbol", mid=(col("bid") + col("ask")) / 2), on="time",
                                 by="symbol", check_sortedness=False)
                .drop_nulls("mid").group_by("symbol", col("time").dt.truncate("1m"))
                .agg(value=(col("price") * size).sum(), mid=(col("mid") * size).sum(), volume=size.sum(), n=pl.len())
                .with_columns(col("value", "mid") / col("volume")))
    dialect = DIALECTS.get(shape, Dialect())
    columns = dict.fromkeys(sales_columns(shape, dialect), pl.String) | {"price": pl.Float64}
    return (pl.scan_csv(f"{shape}/*.csv", schema=columns, separator=dialect.separator,
                        quote_char='"' if dialect.is_quoted else None, decimal_comma=dialect.has_decimal_comma)
            .filter(~col("note").str.starts_with("refund")).group_by("shop").agg(col("price").sum()))


def on_polars(job: str, shape: str, threads: str, output: str) -> Callable[[], Any]:
    os.environ["POLARS_MAX_THREADS"] = threads  # Read when it is imported.
    query = polars_query(job, shape)
    return lambda: query.collect(engine="streaming").write_csv(output, datetime_format="%Y-%m-%dT%H:%M:%SZ")


def main(engine: str, job: str, threads: str, output: str, shape: str = "") -> None:
    run = {"duckdb": on_duckdb, "polars": on_polars}[engine](job, shape, threads, output)
    start = time.perf_counter()
    run()
    print(time.perf_counter() - start)


if __name__ == "__main__":
    main(*sys.argv[1:])
