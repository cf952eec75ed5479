#pragma once

#include <archive.h>
#include <archive_entry.h>

#include <cstddef>
#include <string>
#include <string_view>

namespace arcline::replay {

/// The filter and the format have libarchive's names.
inline std::string packed(std::string_view plain, const char* filter, const char* format = "raw") {
  std::string bytes((2 * plain.size()) + 4096, '\0');
  std::size_t used = 0;
  archive* const writer = archive_write_new();
  if (filter != nullptr) archive_write_add_filter_by_name(writer, filter);
  archive_write_set_format_by_name(writer, format);
  archive_write_set_bytes_in_last_block(writer, 1);
  archive_write_open_memory(writer, bytes.data(), bytes.size(), &used);
  archive_entry* const entry = archive_entry_new();
  archive_entry_set_pathname(entry, "trace");
  archive_entry_set_filetype(entry, AE_IFREG);
  archive_entry_set_size(entry, static_cast<la_int64_t>(plain.size()));
  archive_write_header(writer, entry);
  archive_write_data(writer, plain.data(), plain.size());
  archive_entry_free(entry);
  archive_write_free(writer);
  bytes.resize(used);
  return bytes;
}

}  // namespace arcline::replay
