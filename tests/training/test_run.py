"""An open run, as the commands use it."""

from ppocr.training.config.reader import load_config
from ppocr.training.run import open_run, open_trained


def test_training_and_both_ways_to_evaluate_give_the_same_metrics(trainer, trained):
    def draft(**settings):
        config = load_config(trained.folder / "config.yml")
        config["Global"].update(save_model_dir=str(trainer.scratch / "out"), **settings)
        config["Optimizer"]["lr"].update(learning_rate=0.02, warmup_epoch=0)  # two steps then spoil a perfect score
        return config

    def scores(metrics):
        return metrics["acc"], metrics["norm_edit_dis"]

    start = {"pretrained_model": str(trained.folder / "best_accuracy"), "max_steps": 2}
    with open_run(draft(**start), is_dry=True) as run:
        assert scores(run.evaluate()) == scores(trained.records("eval")[-1])
    assert not (trainer.scratch / "out").exists()

    with open_run(draft(**start)) as run:
        best = run.train()
    assert scores(best) != scores(trained.records("eval")[-1])
    with open_trained(draft(checkpoints=str(trainer.scratch / "out" / "best_accuracy"))) as run:
        assert scores(run.evaluate()) == scores(best)
