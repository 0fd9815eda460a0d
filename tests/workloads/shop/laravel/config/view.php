<?php

return ['paths' => [resource_path('views')], 'compiled' => base_path('storage/framework/views')];
