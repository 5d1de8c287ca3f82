"""What a second worker gains, and what a second tower on the same cores costs."""

from benchmarks.harness import Bench, Table

JOBS = ("exact map", "streamed map", "ELM", "default map")


def scaling(bench: Bench) -> None:
    table = Table(
        "Job", "1 worker, s", "2 workers, s", "Gain", "1 device, s", "2 towers, s", "Cost"
    )
    for job in filter(bench.wants, JOBS):
        one, two = (bench.run_workers("towers.ours.fit", n, job=job)["warm"] for n in (1, 2))
        alone, split = (bench.run("towers.ours.fit", towers=n, job=job)["warm"] for n in (1, 2))
        workers = f"{one:.2f}", f"{two:.2f}", f"{one / two:.2f}×"
        table.row(job, *workers, f"{alone:.2f}", f"{split:.2f}", f"{split / alone:.2f}×")


SUITES = {"towers": scaling}
