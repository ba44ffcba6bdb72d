/* A stand-in for CUDA's driver, which runs nothing. It counts what Taichi asks of it, and keeps the PTX that it
   is given in the folder $FOLDLINE_PTX. Whatever is read from the "device" is zero. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

long long launches, bytes_up, bytes_down, bytes_allocated;
static int modules;

#define NOTHING(name) int name() { return 0; }
#define HANDLE(name) int name(void **out) { *out = &modules; return 0; }
#define ALLOCATE(name) int name(uintptr_t *out, size_t size) { \
    *out = (1ll << 40) + (bytes_allocated & ~4095ll); bytes_allocated += size + 4096; return 0; }
#define UP(name) int name(void *to, void *from, size_t size) { bytes_up += size; return 0; }
#define DOWN(name) int name(void *to, void *from, size_t size) { bytes_down += size; memset(to, 0, size); return 0; }

NOTHING(cuInit) NOTHING(cuCtxSetCurrent) NOTHING(cuCtxSetLimit) NOTHING(cuStreamSynchronize)
NOTHING(cuMemFree_v2) NOTHING(cuMemFreeAsync) NOTHING(cuMemAdvise) NOTHING(cuMemsetD8_v2) NOTHING(cuMemsetD32_v2)
NOTHING(cuMemcpyDtoD_v2) NOTHING(cuMemPoolSetAttribute) NOTHING(cuFuncGetAttribute) NOTHING(cuFuncSetAttribute)
NOTHING(cuEventCreate) NOTHING(cuEventDestroy) NOTHING(cuEventRecord) NOTHING(cuEventSynchronize)
NOTHING(cuEventElapsedTime) NOTHING(cuOccupancyMaxActiveBlocksPerMultiprocessor) NOTHING(cuSurfObjectCreate)
NOTHING(cuImportExternalMemory) NOTHING(cuExternalMemoryGetMappedBuffer) NOTHING(cuImportExternalSemaphore)
NOTHING(cuExternalMemoryGetMappedMipmappedArray) NOTHING(cuMipmappedArrayGetLevel)
NOTHING(cuSignalExternalSemaphoresAsync) NOTHING(cuWaitExternalSemaphoresAsync)
HANDLE(cuCtxCreate_v2) HANDLE(cuCtxGetCurrent) HANDLE(cuDevicePrimaryCtxRetain) HANDLE(cuStreamCreate)
HANDLE(cuDeviceGetDefaultMemPool) HANDLE(cuModuleGetFunction)
ALLOCATE(cuMemAlloc_v2) ALLOCATE(cuMemAllocAsync) ALLOCATE(cuMemAllocManaged)
UP(cuMemcpyHtoD_v2) UP(cuMemcpyHtoDAsync_v2) DOWN(cuMemcpyDtoH_v2) DOWN(cuMemcpyDtoHAsync_v2)

int cuLaunchKernel() { launches++; return 0; }
int cuDriverGetVersion(int *version) { *version = 12040; return 0; }
int cuDeviceGetCount(int *count) { *count = 1; return 0; }
int cuDeviceGet(int *device) { *device = 0; return 0; }
int cuDeviceGetName(char *name) { strcpy(name, "stand-in"); return 0; }
int cuGetErrorName(int error, const char **text) { *text = "stand-in"; return 0; }
int cuGetErrorString(int error, const char **text) { *text = "stand-in"; return 0; }
int cuMemGetInfo_v2(size_t *unused, size_t *total) { *unused = *total = 80ll << 30; return 0; }

/* Only what it has handed out is on the device. */
int cuPointerGetAttribute(int *kind, int attribute, uintptr_t pointer) { *kind = 2; return pointer >> 40 != 1; }

/* As an H100 answers. */
int cuDeviceGetAttribute(int *value, int attribute) {
    switch (attribute) {
        case 2: *value = 1024; break;  /* Threads in a block */
        case 16: *value = 132; break;  /* Multiprocessors */
        case 75: *value = 9; break;    /* Compute capability */
        case 76: *value = 0; break;
        case 97: *value = 232448; break;  /* Shared memory */
        case 106: *value = 32; break;  /* Blocks on a multiprocessor */
        default: *value = 1;
    }
    return 0;
}

int cuModuleLoadDataEx(void **module, const char *ptx) {
    char path[4096];
    snprintf(path, sizeof path, "%s/%d.ptx", getenv("FOLDLINE_PTX"), modules++);
    FILE *file = fopen(path, "w");
    if (!file) return 1;
    fputs(ptx, file);
    *module = &modules;
    return fclose(file);
}
