"""A Hydra multirun, as the fused sweeper hands it to a command."""

from pathlib import Path

from hydra.types import HydraContext
from omegaconf import DictConfig, OmegaConf

from deltasweep.config.composer import Composed, Composer
from deltasweep.config.sweeps import sweep_of, with_preset
from deltasweep.settings.jobs import Jobs


class Multirun:
    def __init__(self, context: HydraContext, master: DictConfig, arguments: list[str]) -> None:
        self.context = context
        self.master = master
        self.folder = Path(master.hydra.sweep.dir).absolute()  # read first, so that every job shares its ${now:}
        self.is_fused = master.hydra.runtime.choices["hydra/launcher"] == "fused"
        self._arguments = with_preset(arguments, master.hydra.sweeper.params or {})
        self._composer = Composer(context.config_loader, master)

    def jobs(self) -> Jobs:
        return sweep_of(self._composer, self._arguments)

    def jobs_with_folders(self) -> Jobs:
        """Also writes what Hydra would. Any launcher but the fused one makes the jobs' folders itself."""
        jobs = sweep_of(self._composer, self._arguments, Composed.save) if self.is_fused else self.jobs()
        self.folder.mkdir(parents=True, exist_ok=True)
        OmegaConf.save(self.master, self.folder / "multirun.yaml")
        return jobs
