#pragma once
int radioChannel();
