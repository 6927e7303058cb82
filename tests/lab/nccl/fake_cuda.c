/* GPUs that are only memory, FAKE_GPUS of them. This stands in for the CUDA runtime, the driver and NVML, as far as
   NCCL uses them. A function takes only the leading arguments that it needs, and one that is not here just succeeds. */
#define _GNU_SOURCE
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <stdint.h>
#include <sys/mman.h>

#define GPUS atoi(getenv("FAKE_GPUS") ?: "1")
enum { CUDA_VERSION = 12090, CAPABILITY_MAJOR = 8, CAPABILITY_MINOR = 6 };
enum { CUDA_OUT_OF_MEMORY = 2, CUDA_NOT_SUPPORTED = 801, NVML_NOT_SUPPORTED = 3, NVML_P2P_NOT_SUPPORTED = 5 };

static __thread int device = -1; /* a thread that has chosen none uses the one that was chosen last */
static int last;

int succeed() { return 0; }
static int unsupported() { return CUDA_NOT_SUPPORTED; }
static int handle(void **p) { *p = malloc(8); return 0; }
static int memory(void **p, size_t n) {
  *p = mmap(0, n + 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  return *p == MAP_FAILED ? CUDA_OUT_OF_MEMORY : 0;
}

/* The runtime */
int cudaGetDevice(int *d) { *d = device < 0 ? last : device; return 0; }
int cudaSetDevice(int d) { device = last = d; return 0; }
int cudaGetDeviceCount(int *n) { *n = GPUS; return 0; }
int cudaDriverGetVersion(int *v) { *v = CUDA_VERSION; return 0; }
int cudaRuntimeGetVersion(int *v) { *v = CUDA_VERSION; return 0; }
int cudaDeviceGetPCIBusId(char *s, int n, int d) { snprintf(s, n, "0000:%02X:00.0", d + 1); return 0; }
int cudaDeviceGetAttribute(int *v, int attribute) {
  switch (attribute) {
    case 16: *v = 82; break; /* multiprocessors */
    case 75: *v = CAPABILITY_MAJOR; break;
    case 76: *v = CAPABILITY_MINOR; break;
    case 97: *v = 101376; break; /* bytes of shared memory for a block */
    default: *v = 0;
  }
  return 0;
}
int cudaDeviceCanAccessPeer(int *v) { *v = 0; return 0; }
int cudaMalloc(void **p, size_t n) { return memory(p, n); }
int cudaMallocAsync(void **p, size_t n) { return memory(p, n); }
int cudaMallocFromPoolAsync(void **p, size_t n) { return memory(p, n); }
int cudaHostAlloc(void **p, size_t n) { return memory(p, n); }
int cudaHostGetDevicePointer(void **d, void *h) { *d = h; return 0; }
int cudaMemcpy(void *d, void *s, size_t n) { memmove(d, s, n); return 0; }
int cudaMemcpyAsync(void *d, void *s, size_t n) { memmove(d, s, n); return 0; }
int cudaMemset(void *d, int v, size_t n) { memset(d, v, n); return 0; }
int cudaMemsetAsync(void *d, int v, size_t n) { memset(d, v, n); return 0; }
int cudaStreamCreateWithFlags(void **p) { return handle(p); }
int cudaEventCreate(void **p) { return handle(p); }
int cudaEventCreateWithFlags(void **p) { return handle(p); }
int cudaMemPoolCreate(void **p) { return handle(p); }
int cudaGetFuncBySymbol(void **p) { return handle(p); }
int cudaStreamGetCaptureInfo_v2(void *s, int *status) { *status = 0; return 0; }
int cudaStreamGetCaptureInfo_v3(void *s, int *status) { *status = 0; return 0; }
int cudaStreamIsCapturing(void *s, int *status) { *status = 0; return 0; }
int cudaLaunchHostFunc(void *s, void (*f)(void *), void *a) { f(a); return 0; }
int cudaGetDeviceProperties_v2(void *p) { memset(p, 0, 1032); strcpy(p, "Fake"); return 0; }
const char *cudaGetErrorString(int e) { return "fake error"; }

/* The driver. As is said of WSL, its cuMem functions do not work. */
static int cuDeviceGet(int *d, int i) { *d = i; return 0; }
static int cuDeviceGetAttribute(int *v) { *v = 0; return 0; }
static int cuDeviceGetUuid(char *uuid, int d) { memset(uuid, d + 1, 16); return 0; }
static int cuCtxGetCurrent(void **c) { *c = &last; return 0; }
static int cuGetError(int e, const char **s) { *s = "fake error"; return 0; }
static void *driver(const char *s) {
  if (!strcmp(s, "cuDeviceGet")) return cuDeviceGet;
  if (!strcmp(s, "cuDeviceGetAttribute")) return cuDeviceGetAttribute;
  if (!strcmp(s, "cuDeviceGetUuid")) return cuDeviceGetUuid;
  if (!strcmp(s, "cuCtxGetCurrent")) return cuCtxGetCurrent;
  if (!strncmp(s, "cuGetError", 10)) return cuGetError;
  return strncmp(s, "cuMem", 5) && strncmp(s, "cuMulticast", 11) ? (void *)succeed : (void *)unsupported;
}
int cudaGetDriverEntryPoint(const char *s, void **f, long flags, int *status) { *f = driver(s); if (status) *status = 0; return 0; }
int cudaGetDriverEntryPointByVersion(const char *s, void **f, int v, long flags, int *status) { return cudaGetDriverEntryPoint(s, f, 0, status); }

/* NCCL up to 2.21 opens libcuda.so itself */
int cuInit() { return 0; }
int cuDriverGetVersion(int *v) { *v = CUDA_VERSION; return 0; }
int cuGetProcAddress(const char *s, void **f) { *f = driver(s); return 0; }

/* NVML. A GPU's handle is its PCI bus, which is its number plus one. */
int nvmlInit() { return 0; }
int nvmlInit_v2() { return 0; }
int nvmlShutdown() { return 0; }
int nvmlDeviceGetCount_v2(unsigned *n) { *n = GPUS; return 0; }
int nvmlDeviceGetHandleByIndex(unsigned i, intptr_t *h) { *h = i + 1; return 0; }
int nvmlDeviceGetHandleByPciBusId(const char *s, intptr_t *h) { *h = strtol(strchr(s, ':') + 1, 0, 16); return 0; }
int nvmlDeviceGetIndex(intptr_t h, unsigned *i) { *i = h - 1; return 0; }
int nvmlDeviceGetCudaComputeCapability(intptr_t h, int *a, int *b) { *a = CAPABILITY_MAJOR; *b = CAPABILITY_MINOR; return 0; }
int nvmlDeviceGetP2PStatus(intptr_t a, intptr_t b, int i, int *s) { *s = NVML_P2P_NOT_SUPPORTED; return 0; }
int nvmlDeviceGetNvLinkCapability() { return NVML_NOT_SUPPORTED; }
int nvmlDeviceGetNvLinkState() { return NVML_NOT_SUPPORTED; }
int nvmlDeviceGetFieldValues() { return NVML_NOT_SUPPORTED; }
const char *nvmlErrorString(int e) { return "not supported"; }
int nvmlDeviceGetName(intptr_t h, char *s) { strcpy(s, "Fake"); return 0; }
int nvmlSystemGetDriverVersion(char *s) { strcpy(s, "580.00"); return 0; }
struct pci_info { char short_id[16]; unsigned domain, bus, device, device_id, subsystem_id; char id[32]; };
int nvmlDeviceGetPciInfo_v3(intptr_t h, struct pci_info *info) {
  *info = (struct pci_info){.bus = h};
  sprintf(info->short_id, "0000:%02X:00.0", (int)h);
  sprintf(info->id, "00000000:%02X:00.0", (int)h);
  return 0;
}
int nvmlDeviceGetCurrPcieLinkGeneration(intptr_t h, int *v) { *v = 4; return 0; }
int nvmlDeviceGetCurrPcieLinkWidth(intptr_t h, int *v) { *v = 16; return 0; }
int nvmlDeviceGetPcieLinkMaxSpeed(intptr_t h, int *v) { *v = 4; return 0; }
