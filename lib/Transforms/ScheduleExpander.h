//===- ScheduleExpander.h - Rewrite a loop by its schedule ------*- C++ -*-===//

#ifndef TILEWRIGHT_LIB_TRANSFORMS_SCHEDULEEXPANDER_H
#define TILEWRIGHT_LIB_TRANSFORMS_SCHEDULEEXPANDER_H

#include "tilewright/Planning/Schedule.h"

namespace tilewright {

/// Replaces `loop` by its software pipeline. `schedule` must verify.
void expandSchedule(mlir::scf::ForOp loop, const Schedule &schedule);

} // namespace tilewright

#endif // TILEWRIGHT_LIB_TRANSFORMS_SCHEDULEEXPANDER_H
