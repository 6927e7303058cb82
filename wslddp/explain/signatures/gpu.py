"""The messages about one PC's GPU: its memory, its driver, what it can compute, and the libraries that drive it."""

from wslddp.explain.signature import Signature as S

_NO_MEMORY = r"CUDA( driver)? error: out of memory"
_NO_START = (
    "Unexpected error from cudaGetDeviceCount|CUDA driver initialization failed|CUDA unknown error - this may be due"
)
_OLD_DRIVER = "The NVIDIA driver is too old for this torch."
_NO_CODE = "This torch has no code for this GPU."
_NO_LIBCUDA = "A library could not find the driver's libcuda.so."
# TensorFlow's 'dlerror:' and the warnings about optional plugins have the same last words, and are harmless.
_LOADING = r"((?-i:Error)|error while loading shared libraries): \S{0,200}?"
_NOT_LOADED = r"\.so[.\d]{0,12}: cannot open shared object file"
_CUDA_LIBRARY = r"lib(cu(dnn|blas|dart|fft|file|pti|rand|solver|sparse)|nccl|nv(rtc|JitLink|shmem|ToolsExt))\w{0,30}"
# What may follow a warning about the GPU: a failure that gives no reason, or nothing at all.
_VAGUE = "unknown-exception unknown-line crashed signalled child-failed segfault cuda nccl-cuda-error no-failure"
_NO_GPU = f"no-gpu lightning-gpus deepspeed-gpus gpu-lacks-bf16 {_VAGUE}"

# fmt: off
_MEMORY = (
    S("pinned-memory", "root", "error: out of memory", _NO_MEMORY, "CUDA could not pin memory.", "out-of-memory:pinned",
      raised_in=r"pin_memory(?!\s*=\s*False)"),
    # torch's own allocator says 'CUDA out of memory'. These words are CUDA's, which has them for pinned memory too.
    S("cuda-memory", "root", "error: out of memory", _NO_MEMORY, "CUDA ran out of memory.",
      "out-of-memory:gpu out-of-memory:pinned"),
    S("gpu-memory", "root", "out of memory|CUBLAS_STATUS_ALLOC_FAILED|CUDNN_STATUS_ALLOC_FAILED",
      r"(CUDA|HIP)( driver)?( error:)? out of memory|CUDA_ERROR_OUT_OF_MEMORY|_STATUS_ALLOC_FAILED", "The GPU ran out of memory.",
      "out-of-memory:gpu"),
)

_DRIVER = (
    S("no-gpu", "root", "no GPUs found|No CUDA GPUs are available|Found no NVIDIA driver|Torch not compiled with CUDA|no CUDA-capable device|_cuda_setDevice'|Error: Cuda is not available|deserialize object on a CUDA device but|active drivers ([])",
      r"no GPUs found|No CUDA GPUs are available|Error: Found no NVIDIA driver|Torch not compiled with CUDA|no CUDA-capable device is|attribute '_cuda_setDevice'|Error: Cuda is not available|deserialize object on a CUDA device but|Error: 0 active drivers",
      "torch sees no GPU.", "gpu-missing"),
    S("too-few-gpus", "root", "invalid device ordinal", "", "A rank asked for a GPU that this PC does not have.",
      "gpu-missing:too-few"),
    S("cuda-start", "root", _NO_START, rf"Error: ({_NO_START})", "CUDA did not start.", "gpu-missing:no-start"),
    S("old-driver", "root", "driver on your system is too old", r"Error: The NVIDIA driver on your system is too old",
      _OLD_DRIVER, "cuda-failed:old-driver"),
    S("old-driver-warning", "warning", "CUDA initialization: The NVIDIA driver on your system is too old", "",
      _OLD_DRIVER, "cuda-failed:old-driver", explains=_NO_GPU),
    S("cuda-start-warning", "warning", "CUDA initialization: ", r"(?-i:Warning: CUDA initialization:)",
      "torch warned that CUDA did not start.", "gpu-missing:no-start", explains=_NO_GPU),
    S("driver", "root", "driver version is insufficient|no kernel image is available", "",
      "The NVIDIA driver, the GPU and this torch do not fit together.", "cuda-failed"),
)

_ABILITIES = (
    S("torch-lacks-gpu", "warning", "is not compatible with the current PyTorch installation|which is of cuda capability|which is of compute capability",
      r"capability sm_\d+ is not compatible with the current PyTorch|Found GPU\d+ [^\n]{1,80}? which is of (cuda|compute) capability",
      _NO_CODE, "cuda-failed:other-build", explains=f"driver {_VAGUE}"),
    S("kernel-lacks-gpu", "warning", "but was built for sm", r"is for sm\d+-sm\d+, but was built for sm\d+",
      "An attention kernel was not built for this GPU.", "cuda-failed:other-build", explains=_VAGUE),
    S("gpu-lacks-attention", "root",
      "only supports Ampere GPUs or newer|FlashAttention backward for head dim|Expected is_sm|requires device with capability|only supports gpu architectures in the range|requires SM80 (Ampere) or newer|Unsupported compute capability. Supported:",
      r"only supports Ampere GPUs or newer|FlashAttention backward for head dim.{1,100}?requires A100|Expected is_sm\w+( \|\| is_sm\w+)* to be true"
      r"|No operator found for.{0,2000}?requires device with capability|only supports gpu architectures in the range.{0,3000}?No available kernel"
      r"|Error: SDPA FP16/BF16 requires SM80|Error: Unsupported compute capability\. Supported:",
      "This GPU cannot run the attention kernel.", "cuda-failed:attention"),
    S("gpu-lacks-bf16", "root",
      "Device does not support bfloat16|float16 is only supported on|doesn't support bf16/gpu|bf16 mixed precision requires|tf32 requires Ampere|requires .target sm_|BFloat16 requires compute capability|not supported in this architecture",
      r"Error: (Current CUDA Device does not support bfloat16|bfloat16 is only supported on (Ampere )?GPUs|Your setup doesn't support bf16/gpu|bf16 mixed precision requires|--tf32 requires Ampere)"
      r"|bf16[\w.]{0,20}' requires \.target sm_|BFloat16 requires compute capability|type fp8\w+ not supported in this architecture",
      "This GPU cannot compute in the job's format of numbers.", "cuda-failed:number-format"),
    S("gpu-too-old", "root",
      "too old to be supported by the triton|requires .target sm_|not supported for the current GPU|CUDA devices with compute capability|only on GPUs with compute capability|OutOfResources: out of resource",
      r"too old to be supported by the triton|requires \.target sm_\d+|not supported for the current GPU\. (Min|Required)"
      r"|only supported (on|for) CUDA devices with compute capability|Supported only on GPUs with compute capability|triton\.[\w.]{1,40}OutOfResources: out of resource",
      "A kernel needs more than this GPU has.", "cuda-failed:old-gpu"),
)

_LIBRARIES = (
    S("no-libcuda", "root", "libcuda.so: cannot open|libcuda.so.: cannot open|libcuda.so cannot found|cannot find -lcuda|Failed to dlopen libcuda",
      rf"{_LOADING}libcuda{_NOT_LOADED}|libcuda\.so cannot found|cannot find -lcuda(?![a-z])|Error: Failed to dlopen libcuda",
      _NO_LIBCUDA, "cuda-failed:libcuda"),
    S("no-libcuda-warning", "warning", "ImportError('libcuda.so", "", _NO_LIBCUDA, "cuda-failed:libcuda", explains=_VAGUE),
    S("no-library", "root", "cannot open shared object file", rf"{_LOADING}(?P<library>{_CUDA_LIBRARY}){_NOT_LOADED}",
      "{library}.so could not be found.", "cuda-failed:library"),
    S("no-library-at-all", "root", "Unable to load any of {libcudnn|not found in the system path",
      rf"(Unable to load any of \{{|Error: )(?P<library>{_CUDA_LIBRARY})\.so(\S{{0,20}} not found in the system path|[.\d]{{0,12}},)",
      "{library}.so could not be found.", "cuda-failed:library"),
    S("old-nccl-library", "root", "undefined symbol: nccl|NCCL library is too old|NCCL library version is too old", "",
      "The NCCL that was loaded is older than the one that torch or an extension was built for.", "version-mismatch:nccl-library"),
    S("nccl-lacks-feature", "root", "requires NCCL|require NCCL|for NCCL lib version|is not supported in this NCCL version",
      r"Error: [^\n]{0,120}?((?<!\()requires? NCCL (version )?\d|for NCCL lib version >=|allocator is not supported in this NCCL version)",
      "The job uses something that this PC's NCCL is too old for.", "torch-too-old:nccl-feature"),
    S("mixed-libraries", "root", "undefined symbol:|cuDNN version incompatibility",
      r"(?-i:Error): \S{1,300}\.so[.\d]{0,12}: undefined symbol:|Error: cuDNN version incompatibility",
      "A compiled library does not fit the others that were loaded.", "version-mismatch:on-one-pc"),
    S("bitsandbytes", "root", "CUDA Setup failed despite GPU|use bitsandbytes native library|CPU-only version of bitsandbytes", "",
      "bitsandbytes has no code that fits this PC's CUDA.", "version-mismatch:on-one-pc"),
    S("no-compiler", "root", "Failed to find C compiler|fatal error: Python.h: No such file", "",
      "A kernel could not be compiled, as Triton and torch.compile do while the job runs.", "cuda-failed:compiler"),
)

_OTHERS = (
    S("device-assert", "root", "device-side assert triggered", "",
      "A check failed on the GPU, usually of an index or a label.", "python-error"),
    S("cuda", "root", "CUDA error:|CUDA driver error:|cuDNN error:", r"(CUDA( driver)?|cuDNN) error: (?P<reason>[\w -]{1,60})",
      "CUDA failed, with '{reason}'.", "cuda-failed"),
)
# fmt: on

ROWS = (*_MEMORY, *_DRIVER, *_ABILITIES, *_LIBRARIES, *_OTHERS)
