#include <boost/python.hpp>

#include "engine.hpp"

static void run(Engine &engine, boost::python::object callback)
{
    engine.run([&] { callback(); });
}

BOOST_PYTHON_MODULE(engine)
{
    boost::python::class_<Engine>("Engine").def("run", run).def("crunch", &Engine::crunch);
}
