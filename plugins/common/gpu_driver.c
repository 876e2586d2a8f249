/* Stands in for NVIDIA's libcuda.so.1, which an engine's kernels need just to be imported.
 *
 * It has the driver's soname under another file name. No search of the loader finds it, but once a
 * rehearsal has opened it by its path, it answers every request for the driver in that process.
 * Each function says that there is no device, so a real GPU stays out of reach too.
 */

enum { kNoDevice = 100 }; /* The driver's CUDA_ERROR_NO_DEVICE. */

#define EXPORTED __attribute__((visibility("default")))

/* Callers pass arguments, which the C calling convention lets a function ignore. */
#define ABSENT(name) \
  EXPORTED int name(void) { return kNoDevice; }

/* Callers print this text without a look at the result, so it must be set. */
EXPORTED int cuGetErrorString(int error, const char** text) {
  (void)error;
  *text = "no CUDA-capable device is detected";
  return 0;
}

EXPORTED int cuGetErrorName(int error, const char** name) {
  (void)error;
  *name = "CUDA_ERROR_NO_DEVICE";
  return 0;
}

/* These are the functions that the engines, PyTorch and their packages are linked to. */
ABSENT(cuCtxCreate_v2)
ABSENT(cuCtxDestroy_v2)
ABSENT(cuCtxGetCurrent)
ABSENT(cuCtxGetDevice)
ABSENT(cuCtxPopCurrent_v2)
ABSENT(cuCtxPushCurrent_v2)
ABSENT(cuCtxSetCurrent)
ABSENT(cuDeviceGet)
ABSENT(cuDeviceGetAttribute)
ABSENT(cuDeviceGetCount)
ABSENT(cuDeviceGetName)
ABSENT(cuDevicePrimaryCtxGetState)
ABSENT(cuDevicePrimaryCtxRelease_v2)
ABSENT(cuDevicePrimaryCtxRetain)
ABSENT(cuDriverGetVersion)
ABSENT(cuEventCreate)
ABSENT(cuEventDestroy_v2)
ABSENT(cuEventRecord)
ABSENT(cuEventSynchronize)
ABSENT(cuFuncGetAttribute)
ABSENT(cuFuncSetAttribute)
ABSENT(cuFuncSetCacheConfig)
ABSENT(cuGetProcAddress)
ABSENT(cuGetProcAddress_v2)
ABSENT(cuInit)
ABSENT(cuLaunchCooperativeKernel)
ABSENT(cuLaunchKernel)
ABSENT(cuLaunchKernelEx)
ABSENT(cuLinkAddData_v2)
ABSENT(cuLinkComplete)
ABSENT(cuLinkCreate_v2)
ABSENT(cuMemAddressFree)
ABSENT(cuMemAddressReserve)
ABSENT(cuMemAllocAsync)
ABSENT(cuMemAllocPitch_v2)
ABSENT(cuMemAlloc_v2)
ABSENT(cuMemCreate)
ABSENT(cuMemFreeAsync)
ABSENT(cuMemFree_v2)
ABSENT(cuMemGetAddressRange_v2)
ABSENT(cuMemGetAllocationGranularity)
ABSENT(cuMemMap)
ABSENT(cuMemRelease)
ABSENT(cuMemSetAccess)
ABSENT(cuMemUnmap)
ABSENT(cuMemcpy2DAsync_v2)
ABSENT(cuMemcpy2D_v2)
ABSENT(cuMemcpyDtoHAsync_v2)
ABSENT(cuMemcpyDtoH_v2)
ABSENT(cuMemcpyHtoD_v2)
ABSENT(cuModuleGetFunction)
ABSENT(cuModuleLoad)
ABSENT(cuModuleLoadData)
ABSENT(cuModuleLoadDataEx)
ABSENT(cuModuleUnload)
ABSENT(cuOccupancyMaxActiveBlocksPerMultiprocessor)
ABSENT(cuPointerGetAttribute)
ABSENT(cuStreamCreate)
ABSENT(cuStreamDestroy_v2)
ABSENT(cuStreamGetCtx)
ABSENT(cuStreamSynchronize)
ABSENT(cuStreamWaitEvent)
ABSENT(cuTensorMapEncodeTiled)
