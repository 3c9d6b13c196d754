//===- Boxes.h - Pointers that are marked as a box -------------*- C++ -*-===//

#ifndef TILEWRIGHT_LIB_TRANSFORMS_BOXES_H
#define TILEWRIGHT_LIB_TRANSFORMS_BOXES_H

#include "tilewright/Dialect/TileGPU/TileGPU.h"

namespace tilewright {

/// Removes the mark, and its map if nothing else uses that.
inline void dropBox(gpu::BoxPointersOp box) {
  auto map = box.getMap().getDefiningOp<gpu::MakeMapOp>();
  box.replaceAllUsesWith(box.getSource());
  box.erase();
  if (map && map->use_empty())
    map.erase();
}

} // namespace tilewright

#endif // TILEWRIGHT_LIB_TRANSFORMS_BOXES_H
