# Usage: passes-alone.sh KERNEL TARGET SCRATCH
# Runs each GPU pass alone on each stage of a kernel. A run must succeed, or exit with an error message.

passes="set-target=target=$2 prepare-explicit select-tensor-mma=scaled select-scaled select-tensor-mma keep-accumulators
        swap-operands select-mma choose-boxes pass-stores copy-async assign-roles store-boxes split-steps pipeline-loops
        assign-layouts split-reductions expand-conversions resize split-depth localize-reductions stream-loads order-global
        split-operands place-waits count-groups build-maps hold-tensor-memory allocate-shared insert-barriers to-llvm"
stage=$3.stage log=$3.log

try_all() {
  for pass in $passes; do
    tile-opt "$stage" "--tile-gpu-$pass" -o /dev/null 2> "$log"
    status=$?
    if [ $status -ne 0 ] && { [ $status -ne 1 ] || ! grep -q error: "$log"; }; then
      echo "$pass after $1 ended with status $status"
      cat "$log"
      exit 1
    fi
  done
}

tile-opt "$1" --tile-pipeline -o "$stage" || exit 1
try_all tile-pipeline
for next in $passes; do
  tile-opt "$stage" "--tile-gpu-$next" -o "$stage.next" || exit 1
  cmp -s "$stage" "$stage.next" && continue
  mv "$stage.next" "$stage"
  try_all "$next"
done
