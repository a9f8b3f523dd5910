// Has CaDiCaL prove that nine pigeons do not fit eight holes, and prints its answer.
#include <cstdio>

#include "cadical.hpp"

int main() {
    const int holes = 8;
    const auto sits = [](int pigeon, int hole) { return 1 + pigeon * holes + hole; };
    CaDiCaL::Solver solver;
    for (int pigeon = 0; pigeon <= holes; pigeon++) {
        for (int hole = 0; hole < holes; hole++) solver.add(sits(pigeon, hole));
        solver.add(0);
        for (int other = 0; other < pigeon; other++)
            for (int hole = 0; hole < holes; hole++)
                for (int literal : {-sits(pigeon, hole), -sits(other, hole), 0}) solver.add(literal);
    }
    std::printf("%d\n", solver.solve());
}
