#pragma once

#include <string>
#include <vector>

namespace sidecar {

using Row = std::vector<std::string>;

// With every byte that a terminal might act on replaced.
std::string Harmless(std::string text);
// Aligned columns of such text.
std::string TableText(std::vector<Row> rows);

}  // namespace sidecar
