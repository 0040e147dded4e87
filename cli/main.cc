#include "cli/commands.h"

int main(int argc, char** argv) { return preheat::cli::Main(argc, argv); }
