"""What can be odd or wrong about a PC's Linux and its torch."""

import shlex
import shutil

from tests.lab import kernel
from tests.lab.place import HERE, ROOT, View, write_script

# Changes the real torch as it is imported, in every Python that the PC's user starts.
_SITE = """
import importlib.util, os, sys, time

class Patcher:
    def find_spec(self, name, path, target=None):
        if name != "torch":
            return None
        sys.meta_path.remove(self)
        spec = importlib.util.find_spec(name)
        load = spec.loader.exec_module

        def exec_module(torch):
            load(torch)
            import torch.distributed.run
            {patch}

        spec.loader.exec_module = exec_module
        return spec

sys.meta_path.insert(0, Patcher())
"""
_NVIDIA_SMI = """case "$*" in
-L) for number in $(seq 0 {last}); do echo "GPU $number: NVIDIA Lab GPU (UUID: GPU-1ab$number)"; done ;;
"--query-gpu=driver_version --format=csv,noheader") yes 580.97 | head -n {count} ;;
*) exit 2 ;;
esac"""


def _customise(pc, text):
    folder = pc.distro.disk / "home/student/.site"
    folder.mkdir(exist_ok=True)
    (folder / "sitecustomize.py").write_text(text)
    shutil.copy(HERE / "gpu.py", folder / "lab_gpu.py")
    pc.distro.env["PYTHONPATH"] = "/home/student/.site"


def _patch(pc, statement):
    pc.distro.torch_patches.append(statement)
    _customise(pc, _SITE.format(patch="; ".join(pc.distro.torch_patches)))


def no_torch(pc):
    """Python has no torch."""
    _customise(pc, "import sys\nsys.modules['torch'] = None\n")


def bare(pc):
    """The PC has wslddp, whose Python has no torch. An environment that is made there can have one."""
    _customise(pc, f"import sys\nif sys.prefix == {str(ROOT / '.venv')!r}:\n    sys.modules['torch'] = None\n")


def no_gloo(pc):
    """torch says that it was built without gloo."""
    _patch(pc, "torch.distributed.is_gloo_available = lambda: False")


def torch_version(pc, version="2.1.2"):
    """torch says that it has this version."""
    _patch(pc, f"torch.__version__ = {version!r}")


def foreign_python(pc, platform="darwin"):
    """The Python that has torch says that it is for darwin or win32."""
    _customise(pc, f"import sys\nif not sys.orig_argv[1].endswith('wslddp'):\n    sys.platform = {platform!r}\n")


def gpu(pc, count="1"):
    """The PC has so many GPUs, and NCCL 2.27.5. tests/lab/gpu.py says how real they are."""
    _patch(pc, f"import lab_gpu; gpus = lab_gpu.Gpus({int(count)})")
    write_script(pc.distro.disk / "sbin/nvidia-smi", _NVIDIA_SMI.format(count=count, last=int(count) - 1))


def gpu_capability(pc, capabilities):
    """After the fault gpu: the GPUs have these compute capabilities, such as 8.6,6.1."""
    _patch(pc, f"gpus.capabilities = {[tuple(map(int, each.split('.'))) for each in capabilities.split(',')]}")


def torch_built_for(pc, architectures):
    """After the fault gpu: torch has kernels only for these, such as sm_80,compute_80."""
    _patch(pc, f"gpus.architectures = {architectures.split(',')}")


def rocm(pc):
    """After the fault gpu: torch is a build for ROCm, and the GPUs are AMD's gfx1100."""
    _patch(pc, "torch.version.hip = '6.4.43482'; gpus.capabilities = [(11, 0)] * gpus.count")
    torch_built_for(pc, "gfx90a,gfx942,gfx1030,gfx1100")


def broken_gpu(pc, number="0"):
    """After the fault gpu: that GPU cannot be used."""
    _patch(pc, f"gpus.broken = {int(number)}")


def gpus_need_sockets(pc):
    """After the fault gpu: NCCL fails between the PC's own GPUs, unless P2P and shared memory are switched off."""
    _patch(pc, "gpus.need_sockets = True")


def nccl_version(pc, version):
    """After the fault gpu: torch says that it has this NCCL."""
    _patch(pc, f"gpus.nccl = {version!r}")


def nccl_fails(pc):
    """torch says that it has a GPU, and starting on it fails with a message of NCCL's."""
    gpu(pc)
    said = "print('pc:7:7 [0] include/alloc.h:102 NCCL WARN Cuda failure 999', flush=True)"
    _patch(pc, f"torch.cuda.set_device = lambda _: ({said}, os._exit(1))")


def cpu(pc, vendor):
    """The processor is made by GenuineIntel or AuthenticAMD. Linux restarts."""
    pc.cpu_vendor = vendor
    pc.shut_linux_down()


def slow_torch(pc, seconds="2"):
    """Importing torch takes this much longer, and so does the start of each torchrun."""
    main = "torch.distributed.run.main"
    _patch(pc, f"time.sleep({float(seconds)}); {main} = lambda start={main}: (time.sleep({float(seconds)}), start())")


def collective_crashes(pc):
    """An all-reduce kills its process."""
    _patch(pc, "torch.distributed.all_reduce = lambda *_, **__: os.abort()")


def collective_hangs(pc):
    """An all-reduce never returns."""
    _patch(pc, "torch.distributed.all_reduce = lambda *_, **__: time.sleep(9e6)")


def collective_wrong(pc):
    """An all-reduce gives a wrong sum."""
    _patch(pc, "torch.distributed.all_reduce = lambda tensor, **_: tensor.add_(1)")


def no_sudo(pc):
    """The user may not use sudo."""
    pc.distro.sudoer = False


def missing(pc, program):
    """The program, such as nft, ip or sudo, is not installed."""
    pc.distro.hidden.add(program)
    pc.shut_linux_down()


def disk_free(pc, kilobytes="0"):
    """The PC's disk has only this much room; with 'all' it has enough again."""
    size = "50%" if kilobytes == "all" else shutil.disk_usage(pc.folder).used + 1024 * int(kilobytes)
    kernel.mount("", pc.folder, flags=kernel.REMOUNT, data=f"size={size}")


def second_disk(pc, folder):
    """Another disk is mounted at this folder, until the distro stops."""
    place = pc.running().place
    View(place, "root", place.views["user"].fd).sh(f"mount -t tmpfs tmpfs {shlex.quote(folder)}")
