#pragma once

#include <string>
#include <vector>

namespace sidecar {

using Row = std::vector<std::string>;

// Aligned columns, with every byte that a terminal might act on replaced.
std::string TableText(std::vector<Row> rows);

}  // namespace sidecar
