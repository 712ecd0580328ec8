#pragma once

#include <cstddef>
#include <cstdint>

namespace spikefit {

// What a parameter is for. The parameters of one role lie together in memory, and the roles lie in this order, so one
// operation can update, copy or sum all of a role.
enum class Role {
  embedding,
  block_matrix,
  head_matrix,
  head_bias,
  block_vector,
  gain,
  scalar,
  // Not a parameter. Its place in the gradient holds the step's loss, which ranks then sum along with the gradient.
  loss,
  // A sparse matrix's index. It is stored with the weights, and never trained.
  connections,
};

// The roles before `loss` are trained. Those before `connections` have a gradient.
inline constexpr size_t kTrainedRoles = static_cast<size_t>(Role::loss);
inline constexpr size_t kGradientRoles = static_cast<size_t>(Role::connections);

// Weight decay applies to the matrices. The other parameters are stored as vectors.
constexpr bool is_matrix(Role role) { return role <= Role::head_matrix || role == Role::connections; }

class Roles {
 public:
  static constexpr Roles all() { return Roles(~0U); }
  static constexpr Roles only(Role role) { return Roles(1U << static_cast<int>(role)); }

  constexpr Roles without(Role role) const { return Roles(bits_ & ~only(role).bits_); }
  constexpr bool has(Role role) const { return (bits_ & only(role).bits_) != 0; }

 private:
  explicit constexpr Roles(uint32_t bits) : bits_(bits) {}

  uint32_t bits_;
};

}  // namespace spikefit
