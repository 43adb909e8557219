// Drives SQLite: `sqlite [SCALE]` fills a database in memory with SCALE times 5,000 orders, queries
// it, and prints the results.
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "sqlite3.h"

// ?1 is the scale.
static const char *const statements[] = {
    "CREATE TABLE customers (id INTEGER PRIMARY KEY, name TEXT NOT NULL, region TEXT NOT NULL)",
    "CREATE TABLE orders (id INTEGER PRIMARY KEY, customer INTEGER, cents INTEGER, day TEXT)",
    "BEGIN",
    "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 500 * ?1) "
    "INSERT INTO customers SELECT i, printf('customer %05d', i * 7919 % 99991), char(65 + i * i % "
    "7) FROM n",
    "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 5000 * ?1) "
    "INSERT INTO orders SELECT i, 1 + i * 48271 % 65537 % (500 * ?1), i * 16807 % 9973, "
    "date('2024-01-01', '+' || (i * 31 % 366) || ' days') FROM n",
    "COMMIT",
    "CREATE INDEX by_customer ON orders (customer, cents)",
    "SELECT region, count(*), sum(cents), round(avg(cents), 2) "
    "FROM customers JOIN orders ON customer = customers.id GROUP BY region ORDER BY region",
    "SELECT name, sum(cents) AS total FROM customers JOIN orders ON customer = customers.id "
    "WHERE name LIKE '%7%' GROUP BY name ORDER BY total DESC, name LIMIT 5",
    "SELECT substr(day, 1, 7) AS month, count(DISTINCT customer), sum(sum(cents)) OVER (ORDER BY "
    "min(day)) "
    "FROM orders GROUP BY month ORDER BY month",
    "UPDATE orders SET cents = cents * 2 WHERE customer IN (SELECT id FROM customers WHERE region "
    "= 'B')",
    "DELETE FROM orders WHERE cents % 5 = 0",
    "SELECT count(*), sum(cents), min(day), max(day) FROM orders",
    "PRAGMA integrity_check",
};

static void check(sqlite3 *database, int status) {
  if (status != SQLITE_OK) {
    fprintf(stderr, "sqlite: %s\n", sqlite3_errmsg(database));
    exit(1);
  }
}

// Returns a checksum of the results, and prints them if `out` is not null.
static uint64_t run(int scale, FILE *out) {
  sqlite3 *database;
  int opened = sqlite3_open(":memory:", &database);
  check(database, opened);
  uint64_t checksum = 0;
  for (size_t index = 0; index < sizeof statements / sizeof *statements; index++) {
    sqlite3_stmt *statement;
    check(database, sqlite3_prepare_v2(database, statements[index], -1, &statement, NULL));
    if (sqlite3_bind_parameter_count(statement) > 0)
      check(database, sqlite3_bind_int(statement, 1, scale));
    while (sqlite3_step(statement) == SQLITE_ROW) {
      for (int column = 0, count = sqlite3_column_count(statement); column < count; column++) {
        const unsigned char *text = sqlite3_column_text(statement, column);
        text = text ? text : (const unsigned char *)"NULL";
        if (out)
          fprintf(out, "%s%c", text, column + 1 < count ? '|' : '\n');
        while (*text)
          checksum = checksum * 31 + *text++;
      }
    }
    // This returns the error, if one ended the loop.
    check(database, sqlite3_finalize(statement));
  }
  check(database, sqlite3_close(database));
  return checksum;
}

// What the benchmarks call.
uint64_t workload(int scale) { return run(scale, NULL); }

int main(int argc, char **argv) {
  printf("%016" PRIx64 "\n", run(argc > 1 ? atoi(argv[1]) : 1, stdout));
  return 0;
}
