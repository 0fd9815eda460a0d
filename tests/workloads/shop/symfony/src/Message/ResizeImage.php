<?php

namespace App\Message;

class ResizeImage
{
}
