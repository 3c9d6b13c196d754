//===- tile-opt.cpp - Run passes, or a whole compile, on a file -----------===//

#include "tilewright/Compiler/Compiler.h"

int main(int argc, char **argv) { return tilewright::runTileOpt(argc, argv); }
