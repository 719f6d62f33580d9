#pragma once

int average(int a, int b);
