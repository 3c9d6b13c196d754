# A project that adds a pass to an installed Tilewright. docs/extending.md has the commands.
cmake_minimum_required(VERSION 3.25)
project(OutsidePass LANGUAGES CXX)

find_package(Tilewright 0.1 REQUIRED)
add_executable(my-opt my-opt.cpp)
target_link_libraries(my-opt PRIVATE Tilewright::Compiler)
