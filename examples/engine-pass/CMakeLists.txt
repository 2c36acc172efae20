cmake_minimum_required(VERSION 3.25)
project(my_pass CXX)

find_package(stridefuzz REQUIRED)
stridefuzz_add_pass(my_pass my_pass.cpp)
