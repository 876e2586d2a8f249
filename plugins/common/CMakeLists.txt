# What Python adapters share. It is installed into the worker's own package.
file(GLOB helpers CONFIGURE_DEPENDS archreg_worker/*.py)
archreg_place_files(${ARCHREG_PRIVATE_DIR}/python/archreg_worker ${helpers})

set(pytorch_folder ${ARCHREG_PRIVATE_DIR}/python/archreg_worker/pytorch)
file(GLOB pytorch_helpers CONFIGURE_DEPENDS archreg_worker/pytorch/*.py)
archreg_place_files(${pytorch_folder} ${pytorch_helpers})

# The stand-in has the soname of NVIDIA's driver, and a file name that no loader searches for.
add_library(archreg_gpu_driver MODULE gpu_driver.c)
target_link_options(archreg_gpu_driver PRIVATE LINKER:-soname,libcuda.so.1)
archreg_place(archreg_gpu_driver ${pytorch_folder} gpu_driver)
add_dependencies(archreg_adapters archreg_gpu_driver)
