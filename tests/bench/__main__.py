import sys

from tests.bench.benchmarks import ALL

if unknown := set(sys.argv[1:]) - set(ALL):
    sys.exit(f"There is no benchmark named {', '.join(unknown)}. There are: {', '.join(ALL)}.")
missed = False
for name in sys.argv[1:] or ALL:
    for row in ALL[name]():
        missed |= row.value > row.limit
        verdict = "MISSED" if row.value > row.limit else "ok"
        print(
            f"{row.what:<62}{row.value:6.2f} {row.unit:<3} limit {row.limit:<5.3g} {verdict:<7}{row.basis}", flush=True
        )
sys.exit(missed)
