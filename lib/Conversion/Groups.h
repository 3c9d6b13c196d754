//===- Groups.h - The registers that one instruction takes ------*- C++ -*-===//

#ifndef TILEWRIGHT_LIB_CONVERSION_GROUPS_H
#define TILEWRIGHT_LIB_CONVERSION_GROUPS_H

#include "Lowering.h"

namespace tilewright {

/// Cuts a layout's registers into equal groups. `elements` takes an element's
/// place in its group to its step from the group's first point.
class Groups {
public:
  Groups(const Layout &layout, BitMatrix elements)
      : layout(layout), elements(std::move(elements)) {}

  unsigned size() const { return 1U << elements.size(); }

  /// Visits the first point of each group that some thread has in `window`.
  void forEach(const Window &window,
               llvm::function_ref<void(Point)> visit) const {
    forEachPoint(layout.registerMask() & ~elements.outputMask(),
                 [&](Point first) {
                   if (layout.within(first, window) != Extent::None)
                     visit(first);
                 });
  }

  Values map(Point first, llvm::function_ref<mlir::Value(Point)> get) const {
    Values values;
    for (unsigned i = 0; i < size(); ++i)
      values.push_back(get(first | elements.apply(i)));
    return values;
  }

  /// A register that is absent reads as `absent`.
  Values read(llvm::ArrayRef<mlir::Value> registers, Point first,
              mlir::Value absent) const {
    return map(first, [&](Point point) {
      mlir::Value value =
          registers.empty() ? nullptr : registers[layout.registerOf(point)];
      return value ? value : absent;
    });
  }

  void write(Values &registers, Point first,
             llvm::ArrayRef<mlir::Value> values) const {
    for (unsigned i = 0; i < size(); ++i)
      registers[layout.registerOf(first | elements.apply(i))] = values[i];
  }

private:
  const Layout &layout;
  BitMatrix elements;
};

} // namespace tilewright

#endif // TILEWRIGHT_LIB_CONVERSION_GROUPS_H
