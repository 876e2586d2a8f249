archreg_library(hub
  SOURCES fetcher.cpp listing.cpp reference.cpp
  PUBLIC archreg_model)

# A program of its own, so that no other command pays for loading libcurl.
add_executable(archreg_fetch
  fetch/account.cpp fetch/http_client.cpp fetch/hub_client.cpp fetch/main.cpp fetch/remote_skeleton.cpp)
target_link_libraries(archreg_fetch PRIVATE archreg_cache archreg_hub CURL::libcurl)
archreg_place(archreg_fetch ${ARCHREG_PROGRAMS_DIR} archreg-fetch)
