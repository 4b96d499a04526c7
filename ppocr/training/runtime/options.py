"""The options for the device and the process."""

from __future__ import annotations

from dataclasses import dataclass

from ..option_kinds import SWITCH, OptionGroup, option, whole


@dataclass(frozen=True)
class DeviceOptions(OptionGroup):
    """The device. With every switch off, it is the CPU."""

    use_gpu: bool = option(SWITCH, False)
    use_xpu: bool = option(SWITCH, False)
    use_npu: bool = option(SWITCH, False)
    use_mlu: bool = option(SWITCH, False)
    use_gcu: bool = option(SWITCH, False)
    use_metax_gpu: bool = option(SWITCH, False)
    use_iluvatar_gpu: bool = option(SWITCH, False)


@dataclass(frozen=True)
class RuntimeOptions(OptionGroup):
    """How the process starts, and how it runs the model."""

    seed: int = option(whole(0, 2**32 - 1), 1024)
    max_restarts: int = option(whole(0), 2)
    trial_batch: bool = option(SWITCH, True)
    use_sync_bn: bool = option(SWITCH, False)
    to_static: bool = option(SWITCH, False)
    fast_paths: bool = option(SWITCH, True)
