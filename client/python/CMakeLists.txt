# A wheel takes the package from here by itself.
file(GLOB package_files CONFIGURE_DEPENDS archreg/*.py archreg/py.typed)
set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME python)
archreg_place_files(lib/python3/dist-packages/archreg ${package_files})
