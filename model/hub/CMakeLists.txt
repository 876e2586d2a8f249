archreg_library(hub
  SOURCES fetcher.cpp listing.cpp reference.cpp repositories.cpp
  PUBLIC archreg_model)

# A program of its own, so that no other command pays for loading libcurl.
archreg_program(fetch
  SOURCES fetch/account.cpp fetch/http_client.cpp fetch/hub_client.cpp fetch/main.cpp
          fetch/remote_skeleton.cpp fetch/stored_tokens.cpp fetch/token.cpp
  LIBRARIES archreg_hashing archreg_hub CURL::libcurl)
