# The stand-in has the soname of NVIDIA's driver, and a file name that no loader searches for.
add_library(archreg_gpu_driver MODULE gpu_driver.c)
target_link_options(archreg_gpu_driver PRIVATE LINKER:-soname,libcuda.so.1)
archreg_place(archreg_gpu_driver ${ARCHREG_PRIVATE_DIR}/adapters/vllm gpu_driver)
add_dependencies(archreg_adapters archreg_gpu_driver)
