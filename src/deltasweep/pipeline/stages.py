"""Load, split, train, evaluate, log."""

from deltasweep.errors import UserError
from deltasweep.pipeline import Plan, terminal
from deltasweep.pipeline.hardware import hardware
from deltasweep.pipeline.logbook import Logbook
from deltasweep.study.board import Board
from deltasweep.study.cohort import Cohorts
from deltasweep.tracking.recorder import Recorder


def run(plan: Plan, recorder: Recorder) -> float | None:
    # Load and split. Every job is checked against its table before any run is created.
    cohorts = Cohorts(plan.jobs)
    if len(cohorts.all()) > 1 and (plan.search or plan.jobs[0].settings.tracking.register):
        need = "A search" if plan.search else "tracking.register"
        raise UserError(f"{need} needs one winner, so every job must have the same data, split and split.seed.")
    board = Board(cohorts, plan.jobs)
    terminal.show_data(cohorts)

    with hardware(plan) as cluster, Logbook(plan, board, recorder) as logbook:
        # Train. PyTorch loads while the store opens, and each block's runs are written while the next block trains.
        from deltasweep.pipeline.training import training

        with training(plan, board, logbook, cluster) as train:
            if plan.search:
                plan.search(train)
            else:
                train(plan.jobs)

        # Evaluate. These imports wait until here, when MLflow has work to get on with.
        from deltasweep.report.page import make_report
        from deltasweep.study.verdict import judge

        rankings = [(cohort, board.ranked(cohort)) for cohort in cohorts.all()]
        verdicts = [
            judge(cohort, ranked, logbook.model_of(ranked[0]))
            for cohort, ranked in rankings
            if not ranked[0].outcome.failure
        ]
        if not verdicts:
            raise logbook.fail()

        # Log.
        report = make_report(verdicts, is_sweep=plan.is_sweep)
        (plan.folder / "report.html").write_bytes(report["report.html"])
        links = logbook.finish(verdicts, report)

    terminal.show_results(verdicts, plan, {"Report": str(plan.folder / "report.html"), **links})
    return verdicts[0].metrics.get(plan.jobs[0].settings.evaluate.metric) if len(rankings) == 1 else None
