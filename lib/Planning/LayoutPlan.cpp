//===- LayoutPlan.cpp - A layout for each tile of a kernel ----------------===//
//
// Sites are the nodes of a graph, with an edge from each definition to each
// use, weighted by the bytes that a conversion there would move. Layouts spread
// from seeds along the heaviest edges first, so the edges left between unlike
// layouts are the lightest. The seeds, in order:
//
// 1. accumulators, then the register operands of matrix instructions;
// 2. accesses to global memory, the heaviest first, in their coalesced layout;
// 3. accesses to buffers, in the layout that suits all that it reaches;
// 4. whatever is left, the heaviest first.
//
// An access takes a layout that reaches it only if that is cheaper than
// converting to its own. A layout never spreads from a tile to a larger one
// (through a broadcast, or back through a reduction), which it cannot settle.
//
//===----------------------------------------------------------------------===//

#include "tilewright/Planning/LayoutPlan.h"
#include "tilewright/Analysis/Accumulation.h"
#include "tilewright/Planning/SharedCopy.h"

#include "llvm/ADT/TypeSwitch.h"

#include <bit>
#include <queue>

using namespace mlir;
using namespace tilewright;

GlobalAccess tilewright::getGlobalAccess(Value pointer,
                                         tile::AccessAttr access) {
  unsigned bytes =
      tile::getElementBytes(tile::getPointeesType(pointer.getType()));
  if (access)
    return {access.getAxis(),  access.getRun(),     access.getWidth(),  bytes,
            access.getUsual(), access.getShifted(), access.getRepeats()};
  return {std::max(gpu::getBox(pointer.getType()).rank(), 1U) - 1, 1, 1, bytes};
}

GlobalAccess tilewright::getGlobalAccess(tile::AtomicOp atomic,
                                         const Target &target) {
  GlobalAccess access =
      getGlobalAccess(atomic.getPointer(), atomic.getAccessAttr());
  Type element = getElementTypeOrSelf(atomic.getType());
  if (atomic.getKind() != tile::AtomicKind::add || !isa<FloatType>(element) ||
      element.isF64())
    access.width = 1;
  else if (!target.addsAtomicVectors)
    access.width = std::min(access.width, element.isF16() ? 2U : 1U);
  return access;
}

static std::optional<GlobalAccess> findGlobalAccess(Operation *op,
                                                    const Target &target) {
  return llvm::TypeSwitch<Operation *, std::optional<GlobalAccess>>(op)
      .Case<tile::LoadOp, tile::StoreOp, gpu::AsyncCopyOp>([](auto access) {
        GlobalAccess proven = tilewright::getGlobalAccess(
            access.getPointer(), access.getAccessAttr());
        return isa<gpu::AsyncCopyOp>(access)
                   ? GlobalAccess{proven.axis, proven.run, proven.width,
                                  proven.elementBytes}
                   : proven.atBest();
      })
      .Case([&](tile::AtomicOp atomic) {
        return getGlobalAccess(atomic, target);
      })
      .Default(std::nullopt);
}

static gpu::BufferType getBuffer(Operation *op) {
  return llvm::TypeSwitch<Operation *, gpu::BufferType>(op)
      .Case<gpu::SharedLoadOp, gpu::SharedStoreOp>(
          [](auto access) { return access.getBuffer().getType(); })
      .Default([](Operation *) { return nullptr; });
}

static std::optional<Layout> getWarpCopyLayout(gpu::AsyncCopyOp copy,
                                               const gpu::Machine &machine) {
  Box box = gpu::getBox(copy.getPointer().getType());
  gpu::BufferType buffer = copy.getBuffer().getType();
  unsigned bytes = tile::getElementBytes(buffer.getElementType());
  std::optional<BitMatrix> lanes =
      getLanesSideBySide(box, buffer.getLayout(), bytes, machine.target);
  if (!lanes)
    return std::nullopt;
  BitMatrix unit = buffer.getLayout().contiguousBits(box);
  Point rest = box.mask() & ~lanes->outputMask() &
               ~unit.apply(machine.target.vectorBytes / bytes - 1);
  auto order = llvm::to_vector(*lanes);
  for (Point bits : {box.wholeBits(), ~box.wholeBits()})
    llvm::append_range(order, BitMatrix::spread(rest & bits));
  return Layout::deal(box, order, lanes->size(), machine.warpBits);
}

static bool isView(Operation *op) {
  return isa<tile::BroadcastOp, tile::ReshapeOp, tile::PermuteOp>(op);
}

/// The bytes of a tile, counted eight times for each loop around it.
static double getWeight(const Box &box, unsigned elementBytes, Block *block) {
  auto weight = static_cast<double>(box.numElements() * elementBytes);
  for (Operation *op = block->getParentOp(); op; op = op->getParentOp())
    if (isa<LoopLikeOpInterface>(op))
      weight *= 8;
  return weight;
}

namespace {
class Planner {
public:
  explicit Planner(const gpu::Machine &machine) : kernelMachine(machine) {}

  LayoutPlan run(Operation *root) {
    plan.recomputed = findRecomputable(root);
    root->walk<WalkOrder::PreOrder>([&](Operation *op) { addSites(op); });
    for (auto [index, node] : llvm::enumerate(nodes))
      for (auto [number, port] : llvm::enumerate(node.site.ports))
        if (port.use)
          connect({index, number}, port.value);

    for (Node &node : nodes)
      node.layout = node.site.fixed;
    for (bool accumulators : {true, false}) {
      for (Node &node : nodes)
        if (node.site.fixed && accumulators == !node.site.ports.front().use)
          offerNeighbours(node);
      spread();
    }

    auto order = to_vector(llvm::make_pointer_range(nodes));
    llvm::stable_sort(order, [](const Node *a, const Node *b) {
      return a->priority() > b->priority();
    });
    for (Node *node : order) {
      if (node->layout)
        continue;
      node->isSeed = true;
      seed(*node, getBuffer(node->site.op) ? chooseForBuffers(*node)
                                           : getPreferred(*node));
    }
    moveCuts();

    for (const Node &node : nodes) {
      for (const LayoutPort &port : node.site.ports) {
        Layout layout = node.site.toPort(*node.layout, port);
        (port.use ? plan.uses[port.use] : plan.definitions[port.value]) =
            layout;
      }
    }
    return std::move(plan);
  }

private:
  /// A node's number and a port's.
  using End = std::pair<size_t, size_t>;
  struct Edge {
    size_t port;
    End other;
    double weight;
  };
  struct Node {
    LayoutSite site;
    std::optional<GlobalAccess> access;
    double weight;
    SmallVector<Edge, 4> edges;
    std::optional<Layout> layout;
    bool isSeed = false;

    std::tuple<bool, bool, double, unsigned> priority() const {
      return {access && !access->repeats, getBuffer(site.op) != nullptr, weight,
              access ? access->width : 0};
    }
  };
  struct Offer {
    double weight;
    size_t sequence, node;
    Layout layout;

    bool operator<(const Offer &other) const {
      return std::tie(weight, other.sequence) <
             std::tie(other.weight, sequence);
    }
  };

  void addSites(Operation *op) {
    if (plan.recomputed.contains(op))
      return;
    gpu::Machine machine = kernelMachine.at(op);
    for (LayoutSite &site : getLayoutSites(op)) {
      for (auto [number, port] : llvm::enumerate(site.ports))
        if (!port.use)
          definitions[port.value] = {nodes.size(), number};
      std::optional<GlobalAccess> access = findGlobalAccess(op, machine.target);
      // Shifting pays only if a thread has several vectors.
      if (access && access->shifted &&
          site.box.numElements() >> (machine.target.laneBits() +
                                     machine.warpBits + machine.ctaBits) <=
              access->width)
        access =
            GlobalAccess{access->axis, access->run, 1, access->elementBytes};
      double weight = getWeight(site.box, access ? access->elementBytes : 1,
                                op->getBlock());
      nodes.push_back({std::move(site), access, weight});
    }
  }

  void connect(End use, Value value) {
    auto found = definitions.find(value);
    if (found == definitions.end())
      return;
    End definition = found->second;
    double weight = getWeight(gpu::getBox(value.getType()),
                              tile::getElementBytes(value.getType()),
                              value.getParentBlock());
    nodes[use.first].edges.push_back({use.second, definition, weight});
    nodes[definition.first].edges.push_back({definition.second, use, weight});
  }

  /// A tile with a product's shape most likely stays in the same CTAs.
  std::optional<BitMatrix> getProductCtas(Operation *op, const Box &box) const {
    for (const auto &[known, ctas] : productCtas)
      if (known == box)
        return ctas;
    return productCtas
        .emplace_back(box, findProductCtas(op->getParentOfType<func::FuncOp>(),
                                           box, kernelMachine.ctaBits))
        .second;
  }

  Layout getPreferred(const Node &node) const {
    gpu::Machine machine = kernelMachine.at(node.site.op);
    const Box &box = node.site.box;
    unsigned width = machine.target.vectorBytes / 4;
    GlobalAccess access = node.access.value_or(
        GlobalAccess{box.rank() - 1, width,
                     std::min<unsigned>(width, box.span(box.rank() - 1)), 4});
    if (auto copy = dyn_cast<gpu::AsyncCopyOp>(node.site.op);
        copy && machine.target.copiesByWarp)
      if (std::optional<Layout> layout = getWarpCopyLayout(copy, machine))
        return *layout;
    BitMatrix ctas = chooseCtas(box, access, machine.target, machine.warpBits,
                                machine.ctaBits);
    if (machine.ctaBits)
      ctas = getProductCtas(node.site.op, box).value_or(ctas);
    if (node.site.ctas)
      ctas = node.site.ctas->after(BitMatrix::identity(machine.ctaBits));
    return getCoalescedLayout(box.squeezed(ctas.outputMask()), access,
                              machine.target, machine.warpBits,
                              !isa<gpu::AsyncCopyOp>(node.site.op))
        .inCluster(box, ctas)
        .gathered(node.site.inRegisters);
  }

  bool accepts(const Node &node, const Layout &layout) const {
    Operation *op = node.site.op;
    if (isa<gpu::AsyncCopyOp>(op) || !node.site.allows(layout))
      return false;
    if (node.access) {
      Layout own = getPreferred(node);
      const Target &target = kernelMachine.target;
      bool isStore = isa<tile::StoreOp>(op);
      return getGlobalCopyCost(layout, *node.access, target, isStore) <=
             getGlobalCopyCost(own, *node.access, target, isStore) +
                 getConversionCost(layout, own, node.access->elementBytes,
                                   target);
    }
    // Many threads would repeat the same arithmetic on a large tile. Only what
    // moves or widens elements is worth that.
    constexpr unsigned manyCopies = 8, manyRegisters = 32;
    unsigned copies = 1U << (std::popcount(layout.lanes().ignoredInputs()) +
                             std::popcount(layout.warps().ignoredInputs()));
    return copies < manyCopies || layout.numRegisters() <= manyRegisters ||
           isView(op) ||
           isa<gpu::SharedLoadOp, arith::ExtFOp, arith::ExtSIOp>(op);
  }

  void offerNeighbours(const Node &node) {
    for (const Edge &edge : node.edges) {
      const Node &other = nodes[edge.other.first];
      if (other.layout)
        continue;
      std::optional<Layout> layout = other.site.fromPort(
          node.site.toPort(*node.layout, node.site.ports[edge.port]),
          other.site.ports[edge.other.second]);
      if (layout && accepts(other, *layout))
        offers.push({edge.weight, offersMade++, edge.other.first, *layout});
    }
  }

  /// The weight of the edges that need a conversion.
  double getCutWeight() const {
    auto layoutAt = [&](const Node &node, size_t port) {
      return node.site.toPort(*node.layout, node.site.ports[port]);
    };
    double total = 0;
    for (const Node &node : nodes)
      for (const Edge &edge : node.edges)
        if (node.site.ports[edge.port].use &&
            layoutAt(node, edge.port) !=
                layoutAt(nodes[edge.other.first], edge.other.second))
          total += edge.weight;
    return total;
  }

  /// An early seed spreads all the way up to a later one, past any narrow tile
  /// in between. Spreading from all of them at once may cut there instead.
  void moveCuts() {
    double before = getCutWeight();
    if (before == 0)
      return;
    std::vector<std::optional<Layout>> first;
    for (Node &node : nodes) {
      first.push_back(node.layout);
      if (!node.isSeed && !node.site.fixed && !node.access)
        node.layout.reset();
    }
    for (const Node &node : nodes)
      if (node.layout)
        offerNeighbours(node);
    spread();
    for (auto [node, layout] : llvm::zip(nodes, first))
      if (!node.layout)
        node.layout = layout;
    if (getCutWeight() >= before)
      for (auto [node, layout] : llvm::zip(nodes, first))
        node.layout = layout;
  }

  /// Returns the nodes that it gave a layout.
  SmallVector<Node *> spread() {
    SmallVector<Node *> reached;
    while (!offers.empty()) {
      Offer offer = offers.top();
      offers.pop();
      Node &node = nodes[offer.node];
      if (node.layout)
        continue;
      node.layout = std::move(offer.layout);
      reached.push_back(&node);
      offerNeighbours(node);
    }
    return reached;
  }

  SmallVector<Node *> seed(Node &node, const Layout &layout) {
    node.layout = layout;
    offerNeighbours(node);
    SmallVector<Node *> reached = spread();
    reached.push_back(&node);
    return reached;
  }

  /// A tile may come from one buffer and go to another that runs the other way,
  /// so each trial layout is spread, priced and taken back.
  Layout chooseForBuffers(Node &start) {
    gpu::Machine machine = kernelMachine.at(start.site.op);
    auto price = [&](const Layout &layout) {
      int64_t cost = 0;
      for (Node *node : seed(start, layout)) {
        if (gpu::BufferType buffer = getBuffer(node->site.op))
          cost += planSharedCopy(*node->layout, buffer.getLayout(),
                                 tile::getElementBytes(buffer.getElementType()),
                                 isa<gpu::SharedLoadOp>(node->site.op)
                                     ? Direction::Load
                                     : Direction::Store,
                                 machine.target)
                      .cost;
        node->layout.reset();
      }
      return cost;
    };
    gpu::BufferType buffer = getBuffer(start.site.op);
    return searchLayouts(start.site.box, buffer.getLayout(),
                         tile::getElementBytes(buffer.getElementType()),
                         machine.target, machine.warpBits, machine.ctaBits,
                         price);
  }

  const gpu::Machine &kernelMachine;
  LayoutPlan plan;
  std::vector<Node> nodes;
  DenseMap<Value, End> definitions;
  std::priority_queue<Offer> offers;
  size_t offersMade = 0;
  mutable std::vector<std::pair<Box, std::optional<BitMatrix>>> productCtas;
};
} // namespace

LayoutPlan tilewright::planLayouts(Operation *root,
                                   const gpu::Machine &machine) {
  return Planner(machine).run(root);
}
