#pragma once

// Files as torch.save lays them out, with two storages of half-precision `values`.

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

namespace archreg::samples {

inline std::string bytes_of(std::uint64_t number, unsigned size) {
  std::string bytes;
  for (; size > 0; --size, number >>= 8) bytes += static_cast<char>(number);
  return bytes;
}

inline std::string torch_archive(const std::string& values, bool is_zip64,
                                 const std::string& pickle = "the pickle") {
  const std::vector<std::pair<std::string, std::string>> records{
      {"m/data.pkl", pickle}, {"m/data/0", values}, {"m/data/1", values}, {"m/version", "3\n"}};
  const auto narrow = [&](std::uint64_t value) { return bytes_of(is_zip64 ? ~0ULL : value, 4); };
  std::string body;
  std::string directory;
  for (const auto& [name, content] : records) {
    std::string extras;
    if (is_zip64) {
      extras = bytes_of(1, 2) + bytes_of(24, 2);
      for (const auto value : {content.size(), content.size(), body.size()})
        extras += bytes_of(value, 8);
    }
    for (const std::string& field :
         {"PK\1\2" + bytes_of(0, 16), narrow(content.size()), narrow(content.size()),
          bytes_of(name.size(), 2), bytes_of(extras.size(), 12), narrow(body.size()), name,
          extras}) {
      directory += field;
    }
    for (const std::string& field :
         {"PK\3\4" + bytes_of(20, 22), bytes_of(name.size(), 4), name, content}) {
      body += field;
    }
  }
  std::string end;
  if (is_zip64) {
    end = "PK\6\6" + bytes_of(44, 36) + bytes_of(directory.size(), 8) + bytes_of(body.size(), 8) +
          "PK\6\7" + bytes_of(0, 4) + bytes_of(body.size() + directory.size(), 8) + bytes_of(1, 4);
  }
  return body + directory + end + "PK\5\6" + bytes_of(0, 8) + narrow(directory.size()) +
         narrow(body.size()) + bytes_of(0, 2);
}

// The second storage takes its first two fields from the memo.
inline std::string torch_pickles(const std::string& values) {
  const auto text = [](const std::string& each) { return "X" + bytes_of(each.size(), 4) + each; };
  const std::string rest = text("cpu") + "J" + bytes_of(values.size() / 2, 4) + "Ntq\3Q";
  const std::string storage = bytes_of(values.size() / 2, 8) + values;
  return "\x80\2\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19.\x80\2M\xe9\3.\x80\2}.\x80\2((" +
         text("storage") + "q\1ctorch\nHalfStorage\nq\2" + text("7") + rest + "(h\1h\2" +
         text("8") + rest + "t.\x80\2](" + text("7") + text("8") + "e." + storage + storage;
}

}  // namespace archreg::samples
