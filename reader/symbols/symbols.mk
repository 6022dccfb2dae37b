# libdeflate gained its pkg-config file late.
READER_LIBS += -ldeflate
