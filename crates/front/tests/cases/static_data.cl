// options: CL2.0
constant short shorts[] = { [2] = -2, 1 << 8 }; // ir: "\00\00\00\00\fe\ff\00\01"
constant float2 pair = (float2)(1, 2).yx * 2; // ir: "\00\00\80@\00\00\00@"
constant uchar copied = shorts[2] + sizeof shorts; // ir: "\06"
global int cells[4];
global int *last = &cells[3]; // ir: pointer(0, global, @cells, 12)
