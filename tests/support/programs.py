"""Short runs of Debian's own gcc, python3 and sqlite3."""
from support.paths import ROOT

PYTHON_SCRIPT = """
import decimal, json, re
data = [json.loads(json.dumps({"n": n, "text": "x" * (n % 900)})) for n in range(8000)]
buffers = [bytearray(1 << 20) for _ in range(8)]
print(len(re.findall("x+", str(data))), decimal.Decimal(2).sqrt())
"""
SQL_SCRIPT = """
create table t as with recursive n(i) as (select 1 union all select i + 1 from n where i < 30000)
    select i, printf('%0200d', i * 7919 % 30011) as text from n;
create index by_text on t(text);
select count(distinct text) from t;
"""
REAL_PROGRAMS = {
    "gcc": ["/usr/bin/gcc", "-O2", "-D_GNU_SOURCE", f"-I{ROOT}/include", "-c", f"{ROOT}/lib/base/table.c",
            "-o", "/dev/null"],
    "python3": ["/usr/bin/python3", "-I", "-c", PYTHON_SCRIPT],
    "sqlite3": ["/usr/bin/sqlite3", ":memory:", SQL_SCRIPT],
}
