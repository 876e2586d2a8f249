set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_DIRECTORY ${PROJECT_BINARY_DIR}/packages)
set(CPACK_PACKAGE_CONTACT "The archreg project")
set(CPACK_PACKAGE_DESCRIPTION
    "Tells whether a model will start on vLLM, SGLang, transformers or llama.cpp,\nand if not, why.")
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_FILE_NAME archreg-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION devel)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
include(CPack)

# The programs hold these libraries' code, so their terms go with them.
foreach(package libbz2-dev libcli11-dev libdw-dev libfmt-dev liblzma-dev libxxhash-dev
                libyaml-cpp-dev nlohmann-json3-dev zlib1g-dev)
  install(FILES /usr/share/doc/${package}/copyright RENAME ${package} OPTIONAL
          DESTINATION ${CMAKE_INSTALL_DOCDIR}/third-party)
endforeach()
install(FILES /usr/share/common-licenses/LGPL-3 /usr/share/common-licenses/GPL-3 OPTIONAL
        DESTINATION ${CMAKE_INSTALL_DOCDIR}/third-party)
