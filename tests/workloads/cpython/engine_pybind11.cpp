#include <pybind11/pybind11.h>

#include "engine.hpp"

static void run(Engine &engine, pybind11::object callback)
{
    engine.run([&] { callback(); });
}

PYBIND11_MODULE(engine, module)
{
    pybind11::class_<Engine>(module, "Engine")
        .def(pybind11::init<>())
        .def("run", run)
        .def("crunch", &Engine::crunch);
}
