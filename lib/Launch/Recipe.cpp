//===- Recipe.cpp - How to launch a compiled kernel -----------------------===//
//
// Ensures: a recipe that parses can be launched without further checks. Its
// expressions read only integer and pointer parameters that exist, and its last
// variant always applies.
//
//===----------------------------------------------------------------------===//

#include "tilewright/Launch/Recipe.h"

#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/JSON.h"

using namespace llvm;

namespace tilewright::launch {

static constexpr StringLiteral kindNames[] = {
    "i1", "i8", "i16", "i32", "i64", "f16", "bf16", "f32", "f64", "pointer"};

StringRef nameOf(ScalarKind kind) { return kindNames[static_cast<int>(kind)]; }

bool isFloat(ScalarKind kind) {
  return kind >= ScalarKind::F16 && kind <= ScalarKind::F64;
}

Recipe Recipe::plain(StringRef name, StringRef target,
                     ArrayRef<Parameter> parameters, uint32_t threads,
                     uint32_t sharedBytes, uint32_t ctas) {
  Variant variant{name.str(),
                  threads,
                  sharedBytes,
                  {},
                  {Expression::gridExtent(0), Expression::gridExtent(1),
                   Expression::gridExtent(2)},
                  ctas};
  return {name.str(), target.str(), parameters.vec(), {std::move(variant)}};
}

static json::Array textsOf(ArrayRef<Expression> expressions) {
  json::Array texts;
  for (const Expression &expression : expressions)
    texts.push_back(expression.str());
  return texts;
}

static json::Value toJSON(const TensorMap &map) {
  json::Object object{{"name", map.name},
                      {"element", nameOf(map.element)},
                      {"unsigned", map.isUnsigned},
                      {"address", map.address.str()},
                      {"shape", textsOf(map.shape)},
                      {"strides", textsOf(map.strides)},
                      {"box", map.box},
                      {"swizzle_bytes", map.swizzleBytes},
                      {"fills_nan", map.fillsNaN},
                      {"lower", map.lower},
                      {"upper", map.upper},
                      {"element_strides", map.elementStrides}};
  if (!map.chosenBy.empty())
    object["chosen_by"] = map.chosenBy;
  if (map.within)
    object["within"] = *map.within;
  if (map.isPaddedFP4)
    object["padded_fp4"] = true;
  return object;
}

static json::Object objectOf(const Variant &variant) {
  json::Object object{{"entry", variant.entry},
                      {"threads", variant.threads},
                      {"shared_bytes", variant.sharedBytes},
                      {"ctas", variant.ctas},
                      {"guards", textsOf(variant.guards)},
                      {"grid", textsOf(variant.grid)}};
  json::Array maps;
  for (const TensorMap &map : variant.maps)
    maps.push_back(toJSON(map));
  if (!maps.empty())
    object["maps"] = std::move(maps);
  if (variant.takesGrid)
    object["takes_grid"] = true;
  if (variant.scratchBytes)
    object["scratch_bytes"] = variant.scratchBytes;
  return object;
}

std::string Recipe::serialize() const {
  json::Array parameterList, variantList;
  for (const Parameter &parameter : parameters)
    parameterList.push_back(json::Object{{"name", parameter.name},
                                         {"kind", nameOf(parameter.kind)}});
  for (const Variant &variant : variants)
    variantList.push_back(objectOf(variant));
  json::Object root{{"version", version},
                    {"name", name},
                    {"target", target},
                    {"parameters", std::move(parameterList)},
                    {"variants", std::move(variantList)},
                    {"cooperative", cooperative},
                    {"dependent", dependent}};
  json::Array assumed;
  for (const Assumption &assumption : assumptions)
    assumed.push_back(json::Object{{"optimization", assumption.optimization},
                                   {"holds", assumption.holds.str()}});
  if (!assumed.empty())
    root["assumptions"] = std::move(assumed);
  return formatv("{0}", json::Value(std::move(root)));
}

static bool fromJSON(const json::Value &value, ScalarKind &kind,
                     json::Path path) {
  const StringLiteral *found =
      find(kindNames, value.getAsString().value_or(""));
  if (found == std::end(kindNames)) {
    path.report("unknown kind of parameter");
    return false;
  }
  kind = static_cast<ScalarKind>(found - kindNames);
  return true;
}

/// A tensor map as it is stored, before its fields are checked.
struct StoredMap {
  std::string name, address, chosenBy;
  std::optional<int64_t> within;
  ScalarKind element = ScalarKind::I8;
  std::vector<std::string> shape, strides;
  std::vector<int64_t> box, lower, upper, elementStrides;
  int64_t swizzleBytes = 0;
  bool fillsNaN = false, isUnsigned = false, isPaddedFP4 = false;
};

static bool fromJSON(const json::Value &value, StoredMap &map,
                     json::Path path) {
  json::ObjectMapper fields(value, path);
  return fields && fields.map("name", map.name) &&
         fields.map("element", map.element) &&
         fields.mapOptional("unsigned", map.isUnsigned) &&
         fields.map("address", map.address) && fields.map("shape", map.shape) &&
         fields.map("strides", map.strides) && fields.map("box", map.box) &&
         fields.mapOptional("swizzle_bytes", map.swizzleBytes) &&
         fields.mapOptional("fills_nan", map.fillsNaN) &&
         fields.mapOptional("padded_fp4", map.isPaddedFP4) &&
         fields.mapOptional("lower", map.lower) &&
         fields.mapOptional("upper", map.upper) &&
         fields.mapOptional("element_strides", map.elementStrides) &&
         fields.mapOptional("chosen_by", map.chosenBy) &&
         fields.map("within", map.within);
}

/// A variant as it is stored, before its fields are checked.
struct StoredVariant {
  std::string entry;
  int64_t threads = 0, sharedBytes = 0, ctas = 1, scratchBytes = 0;
  bool takesGrid = false;
  std::vector<std::string> guards, grid;
  std::vector<StoredMap> maps;
};

static bool fromJSON(const json::Value &value, StoredVariant &variant,
                     json::Path path) {
  json::ObjectMapper fields(value, path);
  return fields && fields.map("entry", variant.entry) &&
         fields.map("threads", variant.threads) &&
         fields.map("shared_bytes", variant.sharedBytes) &&
         fields.mapOptional("ctas", variant.ctas) &&
         fields.map("guards", variant.guards) &&
         fields.map("grid", variant.grid) &&
         fields.mapOptional("takes_grid", variant.takesGrid) &&
         fields.mapOptional("scratch_bytes", variant.scratchBytes) &&
         fields.mapOptional("maps", variant.maps);
}

struct StoredAssumption {
  std::string optimization, holds;
};

static bool fromJSON(const json::Value &value, StoredAssumption &assumption,
                     json::Path path) {
  json::ObjectMapper fields(value, path);
  return fields && fields.map("optimization", assumption.optimization) &&
         fields.map("holds", assumption.holds);
}

static bool fromJSON(const json::Value &value, Parameter &parameter,
                     json::Path path) {
  json::ObjectMapper fields(value, path);
  return fields && fields.map("name", parameter.name) &&
         fields.map("kind", parameter.kind);
}

static Error parseExpressions(ArrayRef<std::string> texts,
                              ArrayRef<Parameter> parameters,
                              std::vector<Expression> &expressions) {
  for (const std::string &text : texts) {
    Expected<Expression> expression = Expression::parse(text);
    if (!expression)
      return expression.takeError();
    for (size_t number : expression->parameters())
      if (number >= parameters.size() || isFloat(parameters[number].kind))
        return createStringError("'" + text + "' reads $" + Twine(number) +
                                 ", which is no integer or pointer parameter");
    expressions.push_back(std::move(*expression));
  }
  return Error::success();
}

static Expected<TensorMap> checkMap(const StoredMap &stored,
                                    ArrayRef<Parameter> parameters) {
  std::vector<Expression> address, shape, strides;
  if (Error error = parseExpressions(stored.address, parameters, address))
    return error;
  if (Error error = parseExpressions(stored.shape, parameters, shape))
    return error;
  if (Error error = parseExpressions(stored.strides, parameters, strides))
    return error;
  if (!isUInt<31>(stored.swizzleBytes))
    return createStringError("'swizzle_bytes' is out of range");
  TensorMap map{stored.name,
                stored.element,
                address[0],
                std::move(shape),
                std::move(strides),
                stored.box,
                static_cast<unsigned>(stored.swizzleBytes),
                stored.fillsNaN,
                stored.lower,
                stored.upper,
                stored.elementStrides,
                stored.isUnsigned,
                stored.chosenBy};
  map.isPaddedFP4 = stored.isPaddedFP4;
  if (stored.within) {
    auto number = static_cast<uint64_t>(*stored.within);
    if (number >= parameters.size() ||
        parameters[number].kind != ScalarKind::Pointer)
      return createStringError("'within' is no pointer parameter");
    map.within = number;
  }
  if (Error error = map.checkStatic())
    return error;
  return map;
}

static Expected<Variant> checkVariant(const StoredVariant &stored,
                                      ArrayRef<Parameter> parameters) {
  if (stored.threads < 1 || !isUInt<31>(stored.threads) ||
      !isUInt<31>(stored.sharedBytes))
    return createStringError("'threads' or 'shared_bytes' is out of range");
  if (!isUInt<20>(stored.scratchBytes) || stored.scratchBytes % 128)
    return createStringError(
        "'scratch_bytes' must be a multiple of 128 below 2^20");
  if (stored.ctas > maxCtas || stored.ctas < 1 || !isPowerOf2_64(stored.ctas))
    return createStringError("'ctas' must be a power of two up to " +
                             Twine(maxCtas));
  if (stored.grid.size() != 3)
    return createStringError("'grid' must have three expressions");
  std::vector<Expression> guards, grid;
  if (Error error = parseExpressions(stored.guards, parameters, guards))
    return error;
  if (Error error = parseExpressions(stored.grid, parameters, grid))
    return error;
  std::vector<TensorMap> maps;
  for (const StoredMap &each : stored.maps) {
    Expected<TensorMap> map = checkMap(each, parameters);
    if (!map)
      return map.takeError();
    maps.push_back(std::move(*map));
  }
  return Variant{stored.entry,
                 static_cast<uint32_t>(stored.threads),
                 static_cast<uint32_t>(stored.sharedBytes),
                 std::move(guards),
                 {grid[0], grid[1], grid[2]},
                 static_cast<uint32_t>(stored.ctas),
                 stored.takesGrid,
                 static_cast<uint32_t>(stored.scratchBytes),
                 std::move(maps)};
}

/// LLVM's JSON parser recurses without a limit.
static bool nestsTooDeeply(StringRef text) {
  constexpr int maxDepth = 64;
  int depth = 0;
  bool inString = false;
  for (size_t i = 0; i < text.size() && depth <= maxDepth; ++i) {
    char c = text[i];
    if (c == '"')
      inString = !inString;
    else if (inString)
      i += c == '\\';
    else
      depth += (c == '[' || c == '{') - (c == ']' || c == '}');
  }
  return depth > maxDepth;
}

static Expected<Recipe> parseRecipe(StringRef text) {
  if (nestsTooDeeply(text))
    return createStringError("its brackets nest too deeply");
  Expected<json::Value> value = json::parse(text);
  if (!value)
    return value.takeError();
  json::Path::Root root("recipe");
  json::ObjectMapper fields(*value, root);
  int64_t version = 0;
  if (!fields || !fields.map("version", version))
    return root.getError();
  if (version != Recipe::version)
    return createStringError("it has version " + Twine(version) +
                             ", but this Tilewright reads version " +
                             Twine(Recipe::version));

  Recipe recipe;
  std::vector<StoredVariant> stored;
  std::vector<StoredAssumption> assumed;
  if (!fields.map("name", recipe.name) ||
      !fields.map("target", recipe.target) ||
      !fields.map("parameters", recipe.parameters) ||
      !fields.map("variants", stored) ||
      !fields.mapOptional("cooperative", recipe.cooperative) ||
      !fields.mapOptional("dependent", recipe.dependent) ||
      !fields.mapOptional("assumptions", assumed))
    return root.getError();
  if (stored.empty() || !stored.back().guards.empty())
    return createStringError("it must end with a variant that has no guards");
  for (const StoredVariant &each : stored) {
    Expected<Variant> variant = checkVariant(each, recipe.parameters);
    if (!variant)
      return variant.takeError();
    recipe.variants.push_back(std::move(*variant));
  }
  for (const StoredAssumption &each : assumed) {
    std::vector<Expression> holds;
    if (Error error = parseExpressions(each.holds, recipe.parameters, holds))
      return error;
    recipe.assumptions.push_back({each.optimization, holds[0]});
  }
  return recipe;
}

Expected<Recipe> Recipe::parse(StringRef text) {
  Expected<Recipe> recipe = parseRecipe(text);
  if (!recipe)
    return createStringError("invalid launch recipe: " +
                             toString(recipe.takeError()));
  return recipe;
}

Expected<Choice> Recipe::choose(const Facts &facts) const {
  auto holds = [&](const Expression &guard) { return guard.holds(facts); };
  Choice choice{};
  while (choice.variant + 1 < variants.size() &&
         !all_of(variants[choice.variant].guards, holds))
    ++choice.variant;

  for (int axis = 0; axis < 3; ++axis) {
    const Expression &expression = variants[choice.variant].grid[axis];
    std::optional<int64_t> extent = expression.evaluate(facts);
    if (!extent)
      return createStringError("the grid's extent '" + expression.str() +
                               "' overflows or divides by zero");
    if (*extent < 0 || *extent > maxGrid[axis])
      return createStringError(
          formatv("the grid has {0} programs along axis {1}, but a GPU allows "
                  "0 to {2}",
                  *extent, axis, maxGrid[axis]));
    choice.grid[axis] = static_cast<uint32_t>(*extent);
  }
  uint32_t ctas = variants[choice.variant].ctas;
  if (int64_t{choice.grid[0]} * ctas > maxGrid[0])
    return createStringError(
        formatv("the grid has {0} programs of {1} CTAs along axis 0, but a GPU "
                "allows {2} such programs",
                choice.grid[0], ctas, maxGrid[0] / ctas));
  return choice;
}

} // namespace tilewright::launch
