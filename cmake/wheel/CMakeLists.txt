# Fills a wheel from the finished build in ARCHREG_BUILT, so that nothing is compiled twice.
cmake_minimum_required(VERSION 3.25)
project(archreg_wheel LANGUAGES NONE)
install(CODE "include(\"${ARCHREG_BUILT}/cmake_install.cmake\")" COMPONENT programs)
